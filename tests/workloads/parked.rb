# Like parked.py. The methods that are written in C are left out, and so are the names of classes.
def note(name)
  frames = caller_locations.reject { |frame| %w[each map new].include?(frame.base_label) && !frame.path.start_with?('<') }
  lines = frames.map { |frame| "#{frame.label.sub(/[A-Z][\w:]*[#.]/, '')} #{File.basename(frame.path)}:#{frame.lineno}\n" }
  File.write("#{name}.part", lines.join)
  File.rename("#{name}.part", "#{name}.stack")
  600
end

def park(name) = sleep(note(name))

module Shop
  class Till
    def self.open = Till.allocate.größe

    def größe
      'a' =~ /a/ # The match takes the method's place in the frame.
      [1].map do
        park('main')
      end
    end
  end
end

eval("def far\n#{"  x = [1, 2, self]\n" * 300}\n\n  park('far')\nend", nil, 'made.rb')
Thread.new { far }
Shop::Till.open
