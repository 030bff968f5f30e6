#include "base/task_queue.h"

#include <errno.h>
#include <signal.h>

int thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int result = pthread_create(thread, NULL, function, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = result ? result : errno;
    return result;
}

static struct task *take(struct task_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->first && queue->is_running)
        pthread_cond_wait(&queue->changed, &queue->lock);
    struct task *task = queue->first;
    if (task)
        queue->first = task->next;
    if (!queue->first)
        queue->last = &queue->first;
    pthread_mutex_unlock(&queue->lock);
    return task;
}

static void *run_tasks(void *queue)
{
    for (struct task *task; (task = take(queue));)
        task->run(task);
    return NULL;
}

int task_queue_start(struct task_queue *queue)
{
    *queue = (struct task_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .last = &queue->first,
                                 .is_running = true};
    int result = thread_start(&queue->thread, run_tasks, queue);
    if (result != 0)
        queue->is_running = false;
    return result;
}

void task_queue_post(struct task_queue *queue, struct task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&queue->lock);
    *queue->last = task;
    queue->last = &task->next;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void task_queue_finish(struct task_queue *queue)
{
    if (!queue->is_running)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->is_running = false;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
}
