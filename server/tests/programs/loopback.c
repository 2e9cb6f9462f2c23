// Preloaded into debuginfod, which otherwise listens on every interface and has no flag against that.
#include <arpa/inet.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *wanted, socklen_t length) {
    struct sockaddr_storage address = {0};
    memcpy(&address, wanted, length < sizeof address ? length : sizeof address);
    if (wanted->sa_family == AF_INET) inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)&address)->sin_addr);
    if (wanted->sa_family == AF_INET6)
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)&address)->sin6_addr);
    return syscall(SYS_bind, socket, &address, length);
}
