/* libcurl names the sockets and the time that it waits for, and libuv watches them. Finished transfers are
 * collected after each event. libcurl must not be called from its own callbacks, so they only start libuv
 * handles. */
#include "net/multi.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

/* libcurl's default pool shrinks as a burst drains, and the next burst would repeat the TLS handshakes. */
enum { POOL_SIZE = 4096 };

enum { TLS_RECORD_BYTES = 16 * 1024, CORKS_PER_LARGE_REQUEST = 16 };

/* libcurl drops a socket after each request and asks for it again with the next. Doing the same with libuv
 * would cost six system calls a request, so a connection's watcher lives until the connection closes. */
struct watcher {
    uv_poll_t poll;
    struct gsi_multi *multi;
    curl_socket_t socket;
    int events;  /* what libuv watches */
    bool wanted; /* by libcurl, now */
    bool is_corked;
    bool is_connection; /* else it is the DNS resolver's socket, which closes without notice */
};

struct gsi_multi {
    uv_loop_t *loop;
    CURLM *curl;
    CURLSH *tls_sessions;
    char *ca_bundle;
    struct watcher **watchers; /* by descriptor */
    size_t watcher_slots;
    struct gsi_multi_transfer *transfers;
    uv_prepare_t soon;
    uv_timer_t timer;
    uv_timer_t ticker;
    unsigned open_handles;
    unsigned corks_left; /* connections that are still to be corked when they become idle */
    bool closing;        /* no transfer is left, so every connection is idle */
};

static void act(struct gsi_multi *multi, curl_socket_t socket, int events)
{
    int count = 0;
    curl_multi_socket_action(multi->curl, socket, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->curl, &count));) {
        CURLcode code = message->data.result;
        void *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct gsi_multi_transfer *transfer = owner;
        gsi_multi_remove(multi, transfer);
        transfer->done(transfer, code);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct watcher *watcher = poll->data;
    if (status < 0 || !watcher->wanted) {
        uv_poll_stop(poll);
        watcher->events = 0;
    }
    if (watcher->wanted)
        act(watcher->multi, watcher->socket,
            (status < 0 ? CURL_CSELECT_ERR : 0) | (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static struct watcher *find_watcher(const struct gsi_multi *multi, curl_socket_t socket)
{
    return (size_t)socket < multi->watcher_slots ? multi->watchers[socket] : NULL;
}

static struct watcher *open_watcher(struct gsi_multi *multi, curl_socket_t socket)
{
    struct watcher *watcher = find_watcher(multi, socket);
    if (watcher)
        return watcher;
    watcher = gsi_alloc(1, sizeof *watcher);
    if (uv_poll_init_socket(multi->loop, &watcher->poll, socket) != 0) {
        free(watcher);
        return NULL;
    }
    watcher->poll.data = watcher;
    watcher->multi = multi;
    watcher->socket = socket;
    if ((size_t)socket >= multi->watcher_slots) {
        size_t slots = 2 * (size_t)socket + 1;
        multi->watchers = gsi_realloc(multi->watchers, slots, sizeof(struct watcher *));
        while (multi->watcher_slots < slots)
            multi->watchers[multi->watcher_slots++] = NULL;
    }
    multi->watchers[socket] = watcher;
    return watcher;
}

static void on_watcher_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void close_watcher(struct watcher *watcher)
{
    if (!watcher)
        return;
    watcher->multi->watchers[watcher->socket] = NULL;
    uv_close((uv_handle_t *)&watcher->poll, on_watcher_closed);
}

/* After a graceful close the kernel goes on sending, so a write that was given up could land minutes later.
 * A reset drops the unsent bytes. It is set from the start, so it also holds if the process is killed. */
static bool reset_on_close(curl_socket_t socket, bool reset)
{
    struct linger linger = {.l_onoff = reset, .l_linger = 0};
    return setsockopt(socket, SOL_SOCKET, SO_LINGER, &linger, sizeof linger) == 0;
}

static int on_socket_opened(void *multi, curl_socket_t socket, curlsocktype purpose)
{
    (void)purpose;
    struct watcher *watcher = open_watcher(multi, socket);
    if (!watcher || !reset_on_close(socket, true))
        return CURL_SOCKOPT_ERROR;
    watcher->is_connection = true;
    /* A credential process must not inherit connections. */
    return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static int on_socket_done(void *user, curl_socket_t socket)
{
    struct gsi_multi *multi = user;
    if (multi->closing)
        reset_on_close(socket, false);
    close_watcher(find_watcher(multi, socket));
    return close(socket);
}

/* OpenSSL writes each 16 KB record by itself, and the kernel sends each write at once, which costs more than
 * encrypting it. So while requests are large, an idle connection is corked, and uncorked when its next
 * request has been written whole. */
static void set_cork(struct watcher *watcher, bool corked)
{
    int value = corked;
    if (corked != watcher->is_corked &&
        setsockopt(watcher->socket, IPPROTO_TCP, TCP_CORK, &value, sizeof value) == 0)
        watcher->is_corked = corked;
}

static int on_socket_wanted(CURL *easy, curl_socket_t socket, int what, void *multi, void *unused)
{
    (void)easy, (void)unused;
    struct watcher *watcher =
        what == CURL_POLL_REMOVE ? find_watcher(multi, socket) : open_watcher(multi, socket);
    if (!watcher)
        return 0; /* an unwatched transfer ends as a stalled one */
    watcher->wanted = what != CURL_POLL_REMOVE;
    if (what == CURL_POLL_IN) {
        set_cork(watcher, false);
    } else if (!watcher->wanted && watcher->is_connection && watcher->multi->corks_left) {
        watcher->multi->corks_left--;
        set_cork(watcher, true);
    }
    int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (watcher->wanted && events != watcher->events) {
        watcher->events = events;
        uv_poll_start(&watcher->poll, events, on_ready);
    } else if (!watcher->wanted && !watcher->is_connection) {
        close_watcher(watcher);
    }
    return 0;
}

static void on_timeout(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void on_soon(uv_prepare_t *soon)
{
    struct gsi_multi *multi = soon->data;
    uv_prepare_stop(soon);
    act(multi, CURL_SOCKET_TIMEOUT, 0);
    if (uv_is_active((uv_handle_t *)soon)) /* due again already: keep the loop from waiting */
        uv_timer_start(&multi->timer, on_timeout, 0, 0);
}

/* "Now" is a prepare handle: a timer re-armed at 0 from its own callback would starve the sockets. */
static int on_timeout_wanted(CURLM *curl, long timeout_ms, void *user)
{
    (void)curl;
    struct gsi_multi *multi = user;
    if (timeout_ms < 0)
        uv_timer_stop(&multi->timer);
    else if (timeout_ms == 0)
        uv_prepare_start(&multi->soon, on_soon);
    else
        uv_timer_start(&multi->timer, on_timeout, (uint64_t)timeout_ms, 0);
    return 0;
}

static void on_tick(uv_timer_t *ticker)
{
    struct gsi_multi *multi = ticker->data;
    if (!multi->transfers)
        uv_timer_stop(ticker);
    for (struct gsi_multi_transfer *transfer = multi->transfers, *next; transfer; transfer = next) {
        next = transfer->next;
        transfer->tick(transfer);
    }
}

struct gsi_multi *gsi_multi_new(uv_loop_t *loop, const char *ca_bundle)
{
    struct gsi_multi *multi = gsi_alloc(1, sizeof *multi);
    multi->loop = loop;
    multi->ca_bundle = gsi_strdup(ca_bundle);
    uv_prepare_init(loop, &multi->soon);
    uv_timer_init(loop, &multi->timer);
    uv_timer_init(loop, &multi->ticker);
    multi->soon.data = multi->timer.data = multi->ticker.data = multi;
    multi->open_handles = 3;

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
    multi->curl = curl_multi_init();
    multi->tls_sessions = curl_share_init();
    if (!multi->curl || !multi->tls_sessions)
        abort();
    curl_share_setopt(multi->tls_sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETFUNCTION, on_socket_wanted);
    curl_multi_setopt(multi->curl, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERFUNCTION, on_timeout_wanted);
    curl_multi_setopt(multi->curl, CURLMOPT_TIMERDATA, multi);
    curl_multi_setopt(multi->curl, CURLMOPT_MAXCONNECTS, (long)POOL_SIZE);
    curl_multi_setopt(multi->curl, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    return multi;
}

static void on_closed(uv_handle_t *handle)
{
    struct gsi_multi *multi = handle->data;
    if (--multi->open_handles == 0)
        free(multi);
}

void gsi_multi_free(struct gsi_multi *multi)
{
    if (!multi)
        return;
    multi->closing = true;
    curl_multi_cleanup(multi->curl);
    curl_share_cleanup(multi->tls_sessions);
    curl_global_cleanup();
    for (size_t i = 0; i < multi->watcher_slots; i++)
        close_watcher(multi->watchers[i]);
    free(multi->watchers);
    free(multi->ca_bundle);
    uv_close((uv_handle_t *)&multi->soon, on_closed);
    uv_close((uv_handle_t *)&multi->timer, on_closed);
    uv_close((uv_handle_t *)&multi->ticker, on_closed);
}

void gsi_multi_equip(struct gsi_multi *multi, struct gsi_multi_transfer *transfer)
{
    CURL *easy = curl_easy_init();
    if (!easy)
        abort();
    transfer->easy = easy;
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SHARE, multi->tls_sessions);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, multi);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, on_socket_done);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, multi);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* With a folder of certificates set as well, libcurl parses the bundle again for every connection. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (multi->ca_bundle) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, multi->ca_bundle);
        curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, multi->ca_bundle);
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* else cancelling waits for a hung name look-up */
#endif
}

void gsi_multi_add(struct gsi_multi *multi, struct gsi_multi_transfer *transfer, size_t body_bytes)
{
    if (body_bytes > TLS_RECORD_BYTES)
        multi->corks_left = CORKS_PER_LARGE_REQUEST;
    transfer->next = multi->transfers;
    transfer->link = &multi->transfers;
    if (transfer->next)
        transfer->next->link = &transfer->next;
    multi->transfers = transfer;
    if (!uv_is_active((uv_handle_t *)&multi->ticker))
        uv_timer_start(&multi->ticker, on_tick, GSI_MULTI_TICK_MS, GSI_MULTI_TICK_MS);
    curl_multi_add_handle(multi->curl, transfer->easy);
}

void gsi_multi_remove(struct gsi_multi *multi, struct gsi_multi_transfer *transfer)
{
    if (!transfer->link)
        return;
    *transfer->link = transfer->next;
    if (transfer->next)
        transfer->next->link = transfer->link;
    transfer->link = NULL;
    curl_multi_remove_handle(multi->curl, transfer->easy);
}
