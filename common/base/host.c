#include "common/base/host.h"

#include <math.h>
#include <sched.h>
#include <sys/resource.h>
#include <xxhash.h>

#include "common/base/io.h"
#include "common/base/random.h"
#include "common/base/text.h"

struct first_line {
    char text[128];
};

/* Empty if there is no such file. */
static struct first_line read_line(const char *folder, const char *name)
{
    AUTO(free_pointer) char *path = xformat("%s/%s", folder, name);
    AUTO(io_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct first_line line = {0};
    return fd >= 0 && io_read_at(fd, 0, sizeof line.text - 1, line.text) > 0 ? line : (struct first_line){0};
}

/* These give one cgroup's limit, or no positive number if it has none. */

static double cores_of(const char *folder)
{
    struct first_line both = read_line(folder, "cpu.max"), quota = read_line(folder, "cpu.cfs_quota_us"),
                      period = read_line(folder, "cpu.cfs_period_us");
    char *rest;
    long long time = strtoll(*both.text ? both.text : quota.text, &rest, 10);
    long long within = strtoll(*both.text ? rest : period.text, NULL, 10);
    return time > 0 && within > 0 ? (double)howmany(time, within) : 0;
}

static double bytes_of(const char *folder)
{
    struct first_line limit = read_line(folder, "memory.max");
    if (!*limit.text)
        limit = read_line(folder, "memory.limit_in_bytes");
    return (double)strtoull(limit.text, NULL, 10);
}

static bool has_controller(char *controllers, const char *wanted)
{
    while (controllers)
        if (text_equal(strsep(&controllers, ","), wanted))
            return true;
    return false;
}

/* In a container, the mount may begin at any ancestor of the group. */
static const char *part_below(const char *mount, const char *group)
{
    for (; group && *group; group = strchr(group + 1, '/')) {
        AUTO(free_pointer) char *folder = xformat("%s%s", mount, group);
        if (access(folder, F_OK) == 0)
            return group;
    }
    return "";
}

/* Every ancestor's limit binds too. */
static double least_limit(const char *root, const char *controller, double (*limit_of)(const char *folder))
{
    char line[PATH_MAX];
    double least = INFINITY;
    AUTO(free_pointer) char *list = xformat("%s/proc/self/cgroup", root);
    AUTO(io_close_stream) FILE *groups = fopen(list, "re");
    while (groups && fgets(line, sizeof line, groups)) {
        char *group = line;
        line[strcspn(line, "\n")] = '\0';
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_v2 = text_is_empty(controllers);
        if (!group || !(is_v2 || has_controller(controllers, controller)))
            continue;
        AUTO(free_pointer) char *mount = xformat("%s/sys/fs/cgroup/%s", root, is_v2 ? "" : controller);
        AUTO(free_pointer) char *folder = xformat("%s%s", mount, part_below(mount, group));
        for (char *slash = folder; slash;) {
            double limit = limit_of(folder);
            least = limit > 0 ? MIN(least, limit) : least;
            if ((slash = strrchr(folder + strlen(mount), '/')))
                *slash = '\0';
        }
    }
    return least;
}

double host_cgroup_cores(const char *root)
{
    return least_limit(root, "cpu", cores_of);
}

double host_cgroup_bytes(const char *root)
{
    return least_limit(root, "memory", bytes_of);
}

unsigned host_usable_cores(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)fmin(host_cgroup_cores(""), (double)MAX(cores, 1));
}

uint64_t host_memory_budget(uint64_t usual, double fraction)
{
    double budget = host_cgroup_bytes("") * fraction;
    return budget < (double)usual ? (uint64_t)budget + 1 : usual;
}

uint64_t host_address_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

uint64_t host_boot_id(void)
{
    struct first_line id = read_line("/proc/sys/kernel/random", "boot_id");
    return *id.text ? XXH3_64bits(id.text, strlen(id.text)) : random_id();
}
