# Has a thread in each kind of wait, until its input closes.
require "socket"

HELD = Mutex.new.lock
NEAR, FAR = UNIXSocket.pair

def on_mutex = HELD.synchronize {}
def on_timer = sleep(3600)
def on_socket = NEAR.read(1)
def on_queue = Queue.new.pop

[Thread.new { on_mutex }, Thread.new { on_timer }, Thread.new { on_socket }, Thread.new { on_queue }].each do |thread|
  Thread.pass until thread.stop?
end
puts "ready"
$stdout.flush
$stdin.read
