#include "listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>
#include <strings.h>

bool is_loopback(const char *host) {
    struct in_addr four;
    if (inet_pton(AF_INET, host, &four) == 1) return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

static ramet_status describe(listener *bound, ramet_error *err) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char number[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(bound->socket, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, number, sizeof number, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return fail_errno(err, "the server's address");
    SCOPED(heap) char *host = address.ss_family == AF_INET6 ? format("[%s]", number) : format("%s", number);
    bound->url = format("http://%s:%s", host, port);
    bound->on_loopback = is_loopback(host);
    return RAMET_OK;
}

static void release_addresses(struct addrinfo **addresses) {
    if (*addresses) freeaddrinfo(*addresses);
}

ramet_status listener_bind(const serve_settings *settings, listener *bound, ramet_error *err) {
    SCOPED(heap) char *port = format("%u", settings->port);
    SCOPED(addresses) struct addrinfo *address = NULL;
    int failure = getaddrinfo(settings->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);
    if (failure) return fail(err, RAMET_ERR_IO, "cannot listen on '%s': %s", settings->host, gai_strerror(failure));
    bound->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bound->socket < 0 || setsockopt(bound->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(bound->socket, address->ai_addr, address->ai_addrlen) != 0)
        return fail(err, RAMET_ERR_IO, "cannot listen on %s, port %s: %s", settings->host, port, strerror(errno));
    return describe(bound, err);
}

void release_listener(const listener *bound) {
    release_descriptor(&bound->socket);
    free(bound->url);
}
