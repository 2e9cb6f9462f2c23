<?php
// client.php ROUNDS RESET: asks the FastCGI server at ./socket for red.php, then for tan.php, and so on.
// With RESET, opcache restarts between them.

function record(int $type, string $content): string
{
    return pack('CCnnxx', 1, $type, 1, strlen($content)) . $content;
}

function request(string $script, string $query): void
{
    $variables = ['REQUEST_METHOD' => 'GET', 'SCRIPT_FILENAME' => getcwd() . "/$script", 'QUERY_STRING' => $query];
    $pairs = '';
    foreach ($variables as $name => $value) {
        $pairs .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
    }
    for ($tries = 0; !($server = @stream_socket_client('unix://socket')); $tries++) {
        $tries < 3000 ? usleep(20000) : exit(1);
    }
    fwrite($server, record(1, pack('nx6', 1)) . record(4, $pairs) . record(4, '') . record(5, ''));
    $answer = stream_get_contents($server);
    if (!str_contains($answer, 'done')) {
        fwrite(STDERR, $answer);
        exit(1);
    }
}

for ($round = 0; $round < $argv[1]; $round++) {
    foreach (['red.php' => 'digest=md5', 'tan.php' => 'digest=sha1'] as $script => $query) {
        for ($count = 0; $count < 4; $count++) {
            request($script, $query);
        }
        if ($argv[2]) {
            request('reset.php', '');
        }
    }
}
