<?php
// Waits on a timer and on a socket by turns.

function on_timer(): void { usleep(20000); }

function on_socket($socket): void { fread($socket, 1); }

$pair = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
stream_set_timeout($pair[0], 0, 20000);
echo "ready\n";
while (true) {
    on_timer();
    on_socket($pair[0]);
}
