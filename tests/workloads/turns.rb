# Like turns.py. Usage: ruby turns.rb SECONDS_OF_CPU
def light_leaf(state)
  left = 200 + state % 400
  state = (state * 75 + 74) % 65_537 while (left -= 1) >= 0
  state
end

def heavy_leaf(state)
  left = 200 + state % 400
  state = (state * 75 + 74) % 65_537 while (left -= 1) >= 0
  state
end

class Work
  def light(state) = light_leaf(state)

  def heavy(state) = [1, 2].inject(state) { |sum, _| heavy_leaf(sum) }
end

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def driver(seconds)
  work, state, light, start = Work.new, 1, 0, now
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < seconds
    100.times do
      light -= now
      state = work.light(state)
      light += now
      state = work.heavy(state)
    end
  end
  puts light / (now - start)
end

driver(ARGV[0].to_f)
