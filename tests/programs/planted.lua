-- Spends 75% of its time under heavy() and 25% under light().
-- Usage: planted.lua SECONDS [coroutines]
local Work = {}

function Work:spin(seconds)
    local finish = os.clock() + seconds
    local total = 0
    while os.clock() < finish do
        for number = 1, 50000 do
            total = total + number * number % 7
        end
    end
end

local function heavy(...)
    Work:spin(...)
end

-- Through native code, and back into the interpreter.
local light = function(seconds)
    string.gsub("x", "x", function()
        Work:spin(seconds)
    end)
end

local function producer(seconds)
    for _ = 1, 3 do
        assert(pcall(heavy, 0.25 * seconds))
        coroutine.yield()
    end
    coroutine.wrap(light)(0.25 * seconds)
end

function steady(seconds, kind)
    if kind == "coroutines" then
        local thread = coroutine.create(producer)
        while coroutine.resume(thread, seconds) do
        end
    else
        heavy(0.75 * seconds)
        light(0.25 * seconds)
    end
end

Work:spin(0.1) -- until the runtime has been recognised
steady(tonumber(arg[1]), arg[2])
