/* ramet serve: the server's life, from loading the models to draining after a signal. */
#include "cli/output.h"
#include "daemon.h"
#include "log.h"
#include "sessions/store.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

enum { MOST_BODY_BYTES = 1 << 30 };

/* A signal handler has no argument to find these through. */
static int stop_asked; /* An eventfd that counts the signals. */
static atomic_int stop_signal;

static void on_stop(int number) {
    stop_signal = number;
    eventfd_write(stop_asked, 1);
}

/* Not a semaphore: ThreadSanitizer holds signals back during sem_clockwait. */
static bool stop_comes_within(double seconds) {
    double whole = 0, fraction = modf(seconds, &whole);
    ppoll(&(struct pollfd){stop_asked, POLLIN, 0}, 1, &(struct timespec){(time_t)whole, (long)(fraction * 1e9)}, NULL);
    return eventfd_read(stop_asked, &(eventfd_t){0}) == 0;
}

static void announce(const http_server *server, const listener *bound) {
    SCOPED(json) json_object *report = OBJECT({"url", string(bound->url)}, {"models", array()});
    for (size_t i = 0; i < server->models.count; i++)
        push(member(report, "models"), string(server->models.items[i].name));
    if (!server->on_loopback && !server->tenants.keyed)
        log_event(server, "unguarded", "whoever can reach this address can use it; --api-key guards it");
    if (server->line->json) report_print(report, true);
    else output_line(stdout, "listening on %s", bound->url);
}

/* Lets open requests finish, until the time is up or a second signal comes. */
static void drain(http_server *server) {
    server->draining = true;
    log_event(server, "draining", "new requests are refused, and open ones may finish");
    double deadline = seconds_now() + server->settings->drain_timeout;
    while (server->open_exchanges && seconds_now() < deadline && !stop_comes_within(0.01)) {}
}

static ramet_status serve_until_stopped(http_server *server, listener *bound, ramet_error *err) {
    struct sigaction stop = {.sa_handler = on_stop, .sa_flags = SA_RESTART}, interrupt;
    if ((stop_asked = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)) < 0) return fail_errno(err, "eventfd");
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGINT, &stop, &interrupt);
    signal(SIGPIPE, SIG_IGN); /* The reader of the log may go away. */
    struct MHD_Daemon *daemon = NULL;
    TRY(daemon_start(server, bound, &daemon, err));
    announce(server, bound);
    while (!stop_comes_within(store_tending_interval(server->store))) store_tend(server->store, false);
    drain(server);
    MHD_stop_daemon(daemon);
    store_tend(server->store, true);
    sigaction(SIGINT, &interrupt, NULL);
    if (stop_signal == SIGINT) raise(SIGINT); /* For the exit status. */
    return RAMET_OK;
}

/* A connection takes up to three descriptors, and the usual soft limit is 1,024. */
static void allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

ramet_status command_serve(const command_line *line, ramet_error *err) {
    const serve_settings *settings = &line->serve;
    if (settings->max_body > MOST_BODY_BYTES) return fail(err, RAMET_ERR_ARGUMENT, "--max-body takes 1G at most");
    if (settings->session_disk && !settings->session_dir)
        return fail(err, RAMET_ERR_ARGUMENT, "--session-disk needs --session-dir");
    allow_all_descriptors();
    /* Each request has threads of its own. glibc would spread them over many arenas, and each would keep its peak. */
    mallopt(M_ARENA_MAX, 1);
    SCOPED(listener) listener bound = {.socket = -1};
    TRY(listener_bind(settings, &bound, err));
    SCOPED(server) http_server server;
    TRY(server_open(line, stderr, &server, err));
    return serve_until_stopped(&server, &bound, err);
}
