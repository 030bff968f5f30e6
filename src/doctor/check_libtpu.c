/* Which libtpu will load, and who may load it first. */
#include "base/text.h"
#include "doctor/checks.h"
#include "framework/packages/packages.h"

#include <string.h>

#define LIBTPUS STRINGS("libtpu", "libtpu-nightly")

/* The last libtpu-nightly is empty, and exists to replace those before it. */
static const struct installed *real_libtpu(const struct exam *exam, const char *name)
{
    const struct installed *package = exam_package(exam, name);
    return package && !strstr(package->version, "cleanup") ? package : NULL;
}

static const struct installed *first_of(const struct exam *exam, struct strings names)
{
    const struct installed *package = NULL;
    for (size_t i = 0; i < names.count && !package; i++)
        package = exam_package(exam, names.items[i]);
    return package;
}

/* Its value is NULL if the framework pins none. */
static struct env_var libtpu_pin(const struct installed *framework)
{
    bool is_nightly =
        !env_get(framework->pins, "libtpu") && env_get(framework->pins, "libtpu-nightly");
    const char *name = is_nightly ? "libtpu-nightly" : "libtpu";
    return (struct env_var){name, env_get(framework->pins, name)};
}

static const char *replace(const struct exam *exam, struct strings old, struct strings arguments)
{
    return arena_printf(exam->arena, "%s && %s", exam_uninstall(exam, old),
                        exam_install(exam, arguments));
}

/* Both distributions own the same files, so the other one must go first. */
static void prescribe_libtpu(const struct exam *exam, const struct installed *framework,
                             struct health_finding *finding)
{
    struct env_var pin = framework ? libtpu_pin(framework) : (struct env_var){"libtpu", NULL};
    const char *wanted = pin.value ? exam_requirement(exam, pin.name, pin.value) : pin.name;
    bool is_nightly = text_equal(pin.name, "libtpu-nightly");
    finding->command = real_libtpu(exam, is_nightly ? "libtpu" : "libtpu-nightly")
                           ? replace(exam, LIBTPUS, STRINGS(wanted))
                           : exam_install(exam, STRINGS(wanted));
    if (is_nightly)
        finding->advice = "add the -f address that the framework's README gives for libtpu";
}

/* One environment has one libtpu, so only the first framework can have its way. */
static void compare_with_pins(const struct exam *exam, const struct installed *libtpu)
{
    struct strings frameworks = framework_packages(exam->arena);
    for (size_t i = 0; i < frameworks.count; i++) {
        const struct installed *framework = exam_package(exam, frameworks.items[i]);
        struct env_var pin = framework ? libtpu_pin(framework) : (struct env_var){0};
        if (!pin.value || (text_equal(pin.name, libtpu->name) &&
                           exam_meets_pin(exam, libtpu->version, pin.value)))
            continue;
        bool is_serious = framework == first_of(exam, frameworks) && !exam_is_unreleased(framework);
        struct health_finding *finding =
            exam_report(exam, is_serious ? HEALTH_WARNING : HEALTH_NOTE, "pjrt-mismatch",
                        "%s %s is installed, and %s %s asks for %s %s", libtpu->name,
                        libtpu->version, framework->name, framework->version, pin.name, pin.value);
        if (is_serious)
            prescribe_libtpu(exam, framework, finding);
    }
}

static void compare_with_floor(const struct exam *exam, const struct installed *framework,
                               const struct installed *libtpu)
{
    const char *least = framework ? env_get(framework->floors, libtpu->name) : NULL;
    if (least && version_compare(libtpu->version, least) < 0)
        exam_report(exam, HEALTH_WARNING, "pjrt-mismatch",
                    "%s %s is installed, and %s %s asks for %s or later", libtpu->name,
                    libtpu->version, framework->name, framework->version, least)
            ->command =
            exam_install(exam, STRINGS(arena_printf(exam->arena, "%s>=%s", libtpu->name, least)));
}

static void report_absence(const struct exam *exam, const struct installed *framework)
{
    if (framework)
        prescribe_libtpu(exam, framework,
                         exam_report(exam, HEALTH_ERROR, "wrong-backend",
                                     "there is no libtpu, so %s cannot use the chips",
                                     framework->name));
    else
        exam_report(exam, HEALTH_WARNING, "wrong-backend", "%s has no framework for the chips",
                    exam->software->python)
            ->advice =
            "install torch-tpu, 'torch_xla[tpu]' or 'jax[tpu]', or name another with --python";
}

const char *check_libtpu(const struct exam *exam)
{
    const struct software *software = exam->software;
    if (!software->python_version)
        return NULL;
    /* A variable that names the package's own file changes nothing. */
    if (software->is_libtpu_named &&
        !(software->is_libtpu_there &&
          text_ends_with(software->libtpu, "-packages/libtpu/libtpu.so"))) {
        if (!software->is_libtpu_there)
            exam_report(exam, exam->host->chips ? HEALTH_ERROR : HEALTH_NOTE, "wrong-backend",
                        "TPU_LIBRARY_PATH is %s, which is no file", software->libtpu)
                ->advice = "unset TPU_LIBRARY_PATH";
        return arena_printf(exam->arena, "%s, from TPU_LIBRARY_PATH", software->libtpu);
    }
    const struct installed *framework = first_of(exam, framework_packages(exam->arena));
    const struct installed *stable = real_libtpu(exam, "libtpu");
    const struct installed *nightly = real_libtpu(exam, "libtpu-nightly");
    const struct installed *libtpu = stable ? stable : nightly;
    if (stable && nightly) {
        struct health_finding *finding =
            exam_report(exam, HEALTH_WARNING, "pjrt-mismatch",
                        "libtpu %s and libtpu-nightly %s have overwritten each other's files",
                        stable->version, nightly->version);
        prescribe_libtpu(exam, framework, finding);
    } else if (libtpu) {
        compare_with_pins(exam, libtpu);
        compare_with_floor(exam, framework, libtpu);
    } else if (exam->host->chips && (!framework || !software->libtpu)) {
        report_absence(exam, framework);
    }
    return libtpu ? arena_printf(exam->arena, "%s %s", libtpu->name, libtpu->version)
                  : software->libtpu;
}

const char *check_tensorflow(const struct exam *exam)
{
    if (!first_of(exam, framework_packages(exam->arena)))
        return NULL;
    const struct installed *tensorflow =
        first_of(exam, STRINGS("tensorflow", "tensorflow-tpu", "tf-nightly"));
    if (!tensorflow)
        return "none that would load libtpu";
    const char *for_cpu =
        text_equal(tensorflow->name, "tf-nightly") ? "tf-nightly-cpu" : "tensorflow-cpu";
    /* Forced, since a copy that is there already loses its files with the other. */
    exam_report(exam, exam->host->chips ? HEALTH_WARNING : HEALTH_NOTE, "tensorflow-conflict",
                "%s %s may load libtpu first, when transformers or tensorboard imports it",
                tensorflow->name, tensorflow->version)
        ->command = replace(exam, STRINGS(tensorflow->name),
                            STRINGS("--force-reinstall", "--no-deps",
                                    exam_requirement(exam, for_cpu, tensorflow->version)));
    return NULL;
}
