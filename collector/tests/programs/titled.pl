#!/usr/bin/perl
# A daemon with a title, and a worker that empties its environment as nginx's do.
# The worker prints its pid, and works once the input has ended.
$| = 1;
$0 = 'shop: master';
if (fork) { wait; exit }
$0 = 'shop: worker';
%ENV = ();
print "$$\n";
<STDIN>;
1 while (times)[0] < 0.3;
