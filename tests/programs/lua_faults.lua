-- Usage: lua_faults.lua churn|nap|deep|brief SECONDS
local function burn(seconds)
    local finish = os.clock() + seconds
    while os.clock() < finish do
        for _ = 1, 100000 do
        end
    end
end

-- In all of these, much of the time goes to calls and returns that are half done.
local function less(a, b) return a < b end
local function sorter()
    local numbers = {}
    for i = 1, 1000 do numbers[i] = math.sin(i) end
    table.sort(numbers, less)
end
local function counter() while true do coroutine.yield(1) end end
local function pump()
    local next_number = coroutine.wrap(counter)
    for _ = 1, 5000 do next_number() end
end
local function thrower(i) if i % 100 == 0 then error("planted") end end
local function catcher() for i = 1, 5000 do pcall(thrower, i) end end
local function index(_, key) return key end
local function indexer()
    local object = setmetatable({}, {__index = index})
    for i = 1, 10000 do local _ = object[i] end
end
local function count(...) return (select("#", ...)) end
local function varargs() for i = 1, 5000 do count(1, 2, i) end end
local function wave(x) return (math.sin(x) + x ^ 1.3) end
local function waves() for i = 1, 5000 do wave(i) tostring(true) end end

local kinds = {}
function kinds.churn(seconds)
    while os.clock() < seconds do
        sorter() pump() catcher() indexer() varargs() waves()
    end
end

function kinds.nap(seconds)
    burn(seconds) -- until the runtime has been recognised
    os.execute("sleep " .. seconds)
end

function kinds.deep(seconds, depth)
    if depth == 3000 then burn(seconds) else kinds.deep(seconds, (depth or 0) + 1) end
end

function kinds.brief(seconds)
    burn(seconds)
    os.exit(0)
end

kinds[arg[1]](tonumber(arg[2]))
