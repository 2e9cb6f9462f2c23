/* Has a thread in each kind of wait, until its input closes. */
#include "common.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static int sockets[2], pipes[2], listener;
static char byte;

#define CALLS(name, call) FUNCTION void *name(void *unused) { call; AFTER_CALL(); return NULL; }
#define AWAIT() (pthread_mutex_lock(&guard), pthread_cond_wait(&never, &guard))
#define POLL(descriptor) poll(&(struct pollfd){descriptor, POLLIN}, 1, -1)

CALLS(on_mutex, pthread_mutex_lock(&held))
CALLS(on_timer, sleep(3600))
CALLS(on_select_as_timer, select(0, NULL, NULL, NULL, &(struct timeval){3600}))
CALLS(on_socket, byte = read(sockets[0], &byte, 1))
CALLS(on_pipe, byte = read(pipes[0], &byte, 1))
CALLS(on_accept, accept(listener, NULL, NULL))
CALLS(on_listener, POLL(listener))
CALLS(on_epoll, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1))
CALLS(next_job, AWAIT())
CALLS(on_queue, next_job(NULL))
CALLS(await_result, AWAIT())
CALLS(render, await_result(NULL))
CALLS(on_result, render(NULL))
CALLS(take_connection, AWAIT())
CALLS(on_pool, take_connection(NULL))
CALLS(await_reply, POLL(sockets[0]))
CALLS(on_reply, await_reply(NULL))

/* Its frame has no fixed size, so only the frame pointer leads out of it. */
FUNCTION void *on_sized_frame(void *extra) {
  volatile char buffer[100 + (long)extra];
  buffer[0] = read(sockets[0], &byte, 1);
  return (void *)(long)buffer[0];
}

int main(void) {
  listener = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  if (bind(listener, (void *)&address, sizeof address) || listen(listener, 1)) abort();
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) || pipe(pipes)) abort();
  pthread_mutex_lock(&held);
  void *(*waits[])(void *) = {on_mutex, on_timer, on_select_as_timer, on_socket, on_pipe, on_accept, on_listener,
                              on_epoll, on_queue, on_result, on_pool, on_reply, on_sized_frame};
  for (int index = 0; index < sizeof waits / sizeof *waits; index++) start("waiter", waits[index]);
  run_until_told();
}
