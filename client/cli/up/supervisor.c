#include "client/cli/up/supervisor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/host.h"
#include "common/base/io.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/process/daemon.h"

enum {
    SLOW_START_MS = 2000,
    FIRST_BACK_OFF_MS = 100,
    LONGEST_BACK_OFF_MS = 10000, /* a child that lived this long starts the back-off over */
    STOP_GRACE_MS = 2000,
    OWNED_GRACE_MS = 250, /* the work was for the owner alone, and Ctrl-C waits for this */
    RETIREMENT_GRACE_MS = 30000,
    EXIT_CANNOT_RUN = 127,
};

/* Sent whenever the thread that is this process's parent ends. The owner may have other threads. */
#define SIGNAL_OF_PARENT SIGUSR1

static void check_owner(struct supervisor *supervisor)
{
    if (supervisor->owner && getppid() != supervisor->owner && !supervisor->stop_requests)
        supervisor->stop_requests = 1;
}

feedline_status supervisor_open(struct supervisor *supervisor, pid_t owner, feedline_error *error)
{
    sigset_t watched;
    sigemptyset(&watched);
    const int signals[] = {SIGINT, SIGTERM, SIGCHLD, SIGNAL_OF_PARENT};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&watched, signals[i]);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTOU, SIG_IGN); /* children inherit this: they log from outside the terminal's foreground */

    *supervisor =
        (struct supervisor){.owner = owner, .signals = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC)};
    if (supervisor->signals < 0)
        return FAIL(error, FEEDLINE_FAILED, "cannot watch for signals: %m");
    if (owner)
        prctl(PR_SET_PDEATHSIG, SIGNAL_OF_PARENT);
    check_owner(supervisor);
    return FEEDLINE_OK;
}

struct child *supervisor_add(struct supervisor *supervisor, char *name, word_list command, int stage)
{
    struct child *child = NEW(struct child);
    *child = (struct child){.name = name, .command = command, .stage = stage, .output = -1};
    VEC_PUSH(&supervisor->children, child);
    return child;
}

/* A group of its own keeps Ctrl-C from it, so that children stop in order, and lets us end what it started.
 */
__attribute__((noreturn)) static void exec_child(struct child *child, pid_t parent, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    setpgid(0, 0);
    dup2(output, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    execvp(child->command.items[0], child->command.items);
    log_error("cannot run %s: %m", child->command.items[0]);
    _exit(EXIT_CANNOT_RUN);
}

static void schedule_restart(struct child *child)
{
    uint64_t now = clock_ms();
    bool starts_over = !child->back_off_ms || now - child->started_ms >= LONGEST_BACK_OFF_MS;
    child->back_off_ms = starts_over ? FIRST_BACK_OFF_MS : MIN(2 * child->back_off_ms, LONGEST_BACK_OFF_MS);
    child->restart_ms = now + child->back_off_ms;
}

static feedline_status start(struct child *child, feedline_error *error)
{
    VEC_RESERVE(&child->command, child->command.count + 1);
    child->command.items[child->command.count] = NULL;
    child->started_ms = clock_ms();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, FEEDLINE_FAILED, "cannot start %s: %m", child->name);
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        exec_child(child, parent, ends[1]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return FAIL(error, FEEDLINE_FAILED, "cannot start %s: %m", child->name);
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    child->pid = pid;
    child->output = ends[0];
    return FEEDLINE_OK;
}

/* All else that a child prints, such as a Python function's print(), belongs with the logs. */
static void take_line(struct child *child)
{
    const char *line = child->line.items;
    size_t size = child->line.count, prefix = strlen(DAEMON_ANNOUNCEMENT);
    if (size > prefix && memcmp(line, DAEMON_ANNOUNCEMENT, prefix) == 0) {
        free(child->address);
        child->address = xformat("%.*s", (int)(size - prefix - 1), line + prefix);
        log_debug("%s is process %d, at %s", child->name, child->pid, child->address);
    } else if (size) {
        fwrite(line, 1, size, stderr);
    }
    child->line.count = 0;
}

static void close_output(struct child *child)
{
    take_line(child);
    io_close(&child->output);
}

static void read_output(struct child *child)
{
    char bytes[1 << 16]; /* all that a pipe holds */
    ssize_t size = read(child->output, bytes, sizeof bytes);
    for (ssize_t i = 0; i < size; i++) {
        VEC_PUSH(&child->line, bytes[i]);
        if (bytes[i] == '\n' || child->line.count == sizeof bytes)
            take_line(child);
    }
    if (size == 0)
        close_output(child);
}

/* If the child has ended, says how: wrong usage of its flags is wrong usage of ours. */
static feedline_status reap(struct child *child, feedline_error *error)
{
    siginfo_t end = {0};
    if (!child->pid || waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || !end.si_pid)
        return FEEDLINE_OK;
    kill(-child->pid, SIGKILL); /* before it is reaped, while the id is still its own */
    waitpid(child->pid, NULL, 0);
    if (child->output >= 0)
        read_output(child);
    close_output(child);
    child->pid = 0;
    if (end.si_code != CLD_EXITED)
        return FAIL(error, FEEDLINE_FAILED, "%s ended by signal %d (%s)", child->name, end.si_status,
                    strsignal(end.si_status));
    return FAIL(error, end.si_status == 2 ? FEEDLINE_INVALID : FEEDLINE_FAILED, "%s exited with code %d",
                child->name, end.si_status);
}

/* Waits for a signal or for output, and takes them in. */
static void wait_for_events(struct supervisor *supervisor, uint64_t due_ms)
{
    AUTO(vec_cleanup) VEC(struct pollfd) watched = {0};
    VEC_EACH (child, &supervisor->children)
        VEC_PUSH(&watched, (struct pollfd){.fd = (*child)->output, .events = POLLIN});
    VEC_PUSH(&watched, (struct pollfd){.fd = supervisor->signals, .events = POLLIN});
    uint64_t now = clock_ms();
    poll(watched.items, watched.count, due_ms == NEVER_MS ? -1 : (int)(MAX(due_ms, now) - now));

    for (size_t i = 0; i < supervisor->children.count; i++)
        if (watched.items[i].revents)
            read_output(supervisor->children.items[i]);
    for (struct signalfd_siginfo news; read(supervisor->signals, &news, sizeof news) > 0;)
        supervisor->stop_requests += news.ssi_signo == SIGINT || news.ssi_signo == SIGTERM;
    check_owner(supervisor);
}

/* A program that runs out of addresses may die before it can say so. */
static feedline_status explain_failed_start(feedline_error *error)
{
    uint64_t limit = host_address_limit();
    if (limit && error->status != FEEDLINE_INVALID)
        error_hint(error,
                   "it may be out of memory: `ulimit -v` allows each process %" PRIu64
                   " MiB, stacks and libraries included",
                   limit / MIB);
    return error_hint(error, "its log is on stderr");
}

feedline_status supervisor_await(struct supervisor *supervisor, uint64_t longest_ms, feedline_error *error)
{
    VEC_EACH (child, &supervisor->children)
        if (!(*child)->started_ms)
            TRY(start(*child, error));
    uint64_t began_ms = clock_ms(), patience_ms = SLOW_START_MS;
    while (!supervisor->stop_requests) {
        const struct child *late = NULL;
        VEC_EACH (child, &supervisor->children) {
            if (reap(*child, error) != FEEDLINE_OK)
                return explain_failed_start(error);
            late = late || (*child)->address ? late : *child;
        }
        if (!late)
            return FEEDLINE_OK;
        if (clock_ms() >= began_ms + patience_ms) {
            if (patience_ms >= longest_ms) {
                error_set(error, FEEDLINE_UNAVAILABLE, "%s is not ready after %g s", late->name,
                          (double)longest_ms / 1000);
                return explain_failed_start(error);
            }
            log_warning("waiting for %s to start", late->name);
            patience_ms = longest_ms;
        }
        wait_for_events(supervisor, began_ms + patience_ms);
    }
    return FEEDLINE_CANCELLED;
}

static void free_child(struct child *child)
{
    close_output(child);
    VEC_EACH (word, &child->command)
        free(*word);
    VEC_FREE(&child->command);
    VEC_FREE(&child->line);
    free(child->address);
    free(child->name);
    free(child);
}

void supervisor_retire(struct child *child)
{
    child->kill_ms = clock_ms() + RETIREMENT_GRACE_MS;
    if (child->pid)
        kill(child->pid, SIGTERM);
}

/* These two return when the child next needs a look, unless a signal comes first. */

static uint64_t keep_running(struct child *child)
{
    feedline_error error;
    bool is_due = !child->pid && clock_ms() >= child->restart_ms;
    if ((is_due ? start(child, &error) : reap(child, &error)) != FEEDLINE_OK) {
        schedule_restart(child);
        log_warning("%s; starting it again in %.1f s", error.message, (double)child->back_off_ms / 1000);
    }
    return child->pid ? NEVER_MS : child->restart_ms;
}

static uint64_t kill_if_overdue(struct child *child)
{
    feedline_error ended;
    if (reap(child, &ended) != FEEDLINE_OK || !child->pid)
        return NEVER_MS;
    if (clock_ms() < child->kill_ms)
        return child->kill_ms;
    kill(child->pid, SIGKILL);
    return NEVER_MS;
}

bool supervisor_run(struct supervisor *supervisor, uint64_t until_ms)
{
    while (!supervisor->stop_requests && clock_ms() < until_ms) {
        uint64_t due_ms = until_ms;
        size_t kept = 0;
        VEC_EACH (each, &supervisor->children) {
            struct child *child = *each;
            uint64_t next_ms = child->kill_ms ? kill_if_overdue(child) : keep_running(child);
            due_ms = MIN(due_ms, next_ms);
            if (child->kill_ms && !child->pid)
                free_child(child);
            else
                supervisor->children.items[kept++] = child;
        }
        supervisor->children.count = kept;
        wait_for_events(supervisor, due_ms);
    }
    return !supervisor->stop_requests;
}

/* Signal 0 only counts. */
static size_t signal_stage(struct supervisor *supervisor, int stage, int signal_number)
{
    size_t running = 0;
    VEC_EACH (child, &supervisor->children) {
        feedline_error ended;
        if ((*child)->stage == stage && !reap(*child, &ended) && (*child)->pid)
            running += kill((*child)->pid, signal_number) == 0;
    }
    return running;
}

/* A second request to stop ends the grace. */
static void stop_stage(struct supervisor *supervisor, int stage)
{
    uint64_t due_ms = clock_ms() + (supervisor->owner && stage > 0 ? OWNED_GRACE_MS : STOP_GRACE_MS);
    signal_stage(supervisor, stage, SIGTERM);
    signal_stage(supervisor, stage, SIGCONT);
    while (clock_ms() < due_ms && supervisor->stop_requests < 2 && signal_stage(supervisor, stage, 0))
        wait_for_events(supervisor, due_ms);
    /* One that is stuck in the kernel, on a dead mount perhaps, is not worth a hang. */
    for (due_ms = clock_ms() + STOP_GRACE_MS;
         signal_stage(supervisor, stage, SIGKILL) && clock_ms() < due_ms;)
        wait_for_events(supervisor, due_ms);
}

void supervisor_close(struct supervisor *supervisor)
{
    int last_stage = 0;
    VEC_EACH (child, &supervisor->children)
        last_stage = MAX(last_stage, (*child)->stage);
    for (int stage = last_stage; stage >= 0; stage--)
        stop_stage(supervisor, stage);
    VEC_EACH (child, &supervisor->children)
        free_child(*child);
    VEC_FREE(&supervisor->children);
    close(supervisor->signals);
}
