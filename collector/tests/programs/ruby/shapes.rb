# shapes CASE SECONDS: runs one shape of stack for so much CPU time. With 0 seconds, until its input ends.

SECONDS = Float(ARGV[1])

#: (Integer) -> void
def spin(count)
  count -= 1 while count > 0
end

#: () { () -> void } -> void
def repeat
  now = -> { Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) }
  stop = now.call + SECONDS
  yield while SECONDS > 0 ? now.call < stop : !IO.select([$stdin], nil, nil, 0)
end

module Shop
  class Cart
    #: () -> void
    def price
      spin(90_000) # three quarters
      spin(30_000) # one quarter
    end

    #: () -> void
    def self.build = new.tax
  end

  module Taxed
    #: () -> void
    def tax = größe_价格
  end

  class Cart
    include Taxed
    define_method(:größe_价格) { [1].each { [2].each { Class.new(Cart) { def ship = recover }.new.ship } } }

    #: () -> void
    def recover
      raise "lost" if "parcel" =~ /cel/
    rescue RuntimeError
      eval("spin(1_000_000)") # rescues
    end
  end
end

#: () -> void
def split
  cart = Shop::Cart.new
  repeat { cart.price }
end

#: () -> void
def waiting
  puts "ready"
  $stdout.flush
  split
end

#: () -> void
def kinds = repeat { Shop::Cart.build }

# zlib runs without the lock, so another thread holds that meanwhile.
#: () -> void
def compress
  data = Random.bytes(2_000_000)
  repeat { Zlib::Deflate.deflate(data) }
end

#: () -> void
def threads
  require "zlib"
  # Until the collector has attached, stacks are native.
  nil while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 0.5
  20.times { Thread.new { sleep } }
  [Thread.new { split }, Thread.new { compress }, Thread.new { repeat { GC.start } }].each(&:join)
end

#: () -> void
def produce = spin(100_000)

#: () -> void
def consume = spin(100_000)

#: () -> void
def fibers
  fiber = Fiber.new { Fiber.yield(produce) while true }
  repeat { [fiber.resume, consume] }
end

#: () -> void
def ractors
  ractor = Ractor.new { split }
  ractor.respond_to?(:value) ? ractor.value : ractor.take
end

#: () -> void
def compare = spin(50_000)

#: () -> void
def callback
  require "fiddle"
  pointer, size = Fiddle::TYPE_VOIDP, Fiddle::TYPE_SIZE_T
  closure = Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_INT, [pointer, pointer]) { compare || 0 }
  qsort = Fiddle::Function.new(Fiddle::Handle::DEFAULT["qsort"], [pointer, size, size, pointer], Fiddle::TYPE_VOID)
  repeat { qsort.call("x" * 32, 8, 4, closure) }
end

#: () -> void
def extension
  require "json"
  times = [Time.now] * 1000
  repeat { JSON.generate(times) }
end

#: () -> void
def workers
  2.times { fork { split } }
  Process.waitall
end

#: () -> void
def collect
  kept = Array.new(200_000) { [] }
  repeat { GC.start }
  source = "x = [1, rand(2)] if rand > 2\n" * 2000
  repeat { RubyVM::InstructionSequence.compile(source) }
  kept.clear
end

#: (Integer) -> void
def descend(depth) = depth > 0 ? descend(depth - 1) : split

#: () -> void
def deep = descend(600)

#: () -> void
def too_deep = descend(2000)

# Each class is garbage before the next is made, which soon gets its addresses.
#: (String) -> void
def run_generated(name)
  source = "class #{name}; spin(10_000); def #{name.downcase} = [1].each { spin(40_000) }; end"
  eval(source, TOPLEVEL_BINDING, "#{name}.rb")
  Object.const_get(name).new.send(name.downcase)
  Object.send(:remove_const, name)
end

#: () -> void
def as_red = run_generated("Red")

#: () -> void
def as_tan = run_generated("Tan")

# The sweep is left half done: it has not reached the garbage methods, and other classes have their classes' slots.
#: () -> void
def reuse
  repeat do
    GC.start
    GC.disable
    100_000.times { Object.new }
    30.times { rand(2) == 0 ? as_red : as_tan }
    GC.enable
    GC.start(immediate_sweep: false)
    300.times { Object.const_set(:Other, Class.new) && Object.send(:remove_const, :Other) }
    sleep(0.05)
  end
end

#: () -> void
def compact
  names = Array.new(100) { |number| "Kept#{number}" }
  names.each do |name|
    Array.new(200) { Object.new }
    eval("class #{name}; def call = run { spin(30_000) }; def run = yield; end", TOPLEVEL_BINDING, "#{name}.rb")
  end
  repeat do
    names.sample(30).each { |name| Object.const_get(name).new.call }
    GC.compact
  end
end

send(ARGV[0])
