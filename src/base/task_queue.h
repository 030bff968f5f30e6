/* A thread that runs tasks in the order they were posted. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The first member of whatever the task needs. */
struct task {
    struct task *next;
    void (*run)(struct task *task);
};

struct task_queue {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct task *first;
    struct task **last;
    bool is_running;
};

/* Starts a thread that takes no signals. Returns an errno value, or 0. */
int thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/* Returns an errno value, or 0. The queue must not move afterwards. */
int task_queue_start(struct task_queue *queue);

void task_queue_post(struct task_queue *queue, struct task *task);

/* Returns once every posted task has run. Accepts a zeroed queue. */
void task_queue_finish(struct task_queue *queue);
