<?php
// Copied with another name of the same length in place of each COLOUR, so that both get the same addresses.

class COLOUR_page
{
    public function show_COLOUR(): void
    {
        $digest = $_GET['digest'];
        $text = str_repeat('x', 50000);
        $work = fn () => $digest($text);
        for ($count = 0; $count < 100; $count++) {
            $work();
        }
    }
}

(new COLOUR_page())->show_COLOUR();
echo 'done';
