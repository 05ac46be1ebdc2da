-- Spends its time in compiled traces, and in the C functions that they call.
local function mix(state) return (state * 31 + 7) % 1000003 end

local state, words = 1, {}
while os.clock() < 1 do
  for _ = 1, 200000 do state = mix(state) end
  for index = 1, 4000 do words[index] = tostring(state + index) .. math.sin(index) end
end
print("done")
