-- wrk's script: send one request over and over, check every reply, and wait for the last of them.
-- Arguments: path, the file that holds the body, seconds, then pairs of a needle and its least count.
-- It says "done" on stderr, or what went wrong. Interrupted then, wrk ends its output with a line of JSON.

local ffi = require("ffi")
ffi.cdef("struct span { long seconds, nanoseconds; }; int clock_gettime(int, struct span *);")
local span = ffi.new("struct span")

local function now()
  ffi.C.clock_gettime(1, span)
  return tonumber(span.seconds) + tonumber(span.nanoseconds) / 1e9
end

local function finish(word)
  io.stderr:write(word, "\n")
end

local function holds(body, needle, count)
  local at = 0
  for _ = 1, count do
    at = body:find(needle, at + 1, true)
    if not at then return false end
  end
  return true
end

local arguments, template, fixed, began, thread
local sent, serial = 0, 0
answered, seconds = 0, 0

function setup(only) thread = only end

function init(args)
  arguments, template = args, io.open(args[2]):read("*a")
  fixed = not template:find("$SERIAL", 1, true) and wrk.format("POST", args[1], nil, template)
  serial = math.floor(now() * 1e6) % 1e12 -- No run repeats another's ids.
end

function request()
  serial = serial + 1
  return fixed or wrk.format("POST", arguments[1], nil, (template:gsub("%$SERIAL", ("%d"):format(serial))))
end

-- Called before each request. Past the deadline it holds the client back for good.
function delay()
  began = began or now()
  if sent == 0 or now() - began < tonumber(arguments[3]) then
    sent = sent + 1
    return 0
  end
  if answered == sent then finish("done") end
  return 1e7
end

function response(status, _, body)
  local right = status == 200
  for at = 4, #arguments, 2 do
    right = right and holds(body, arguments[at], tonumber(arguments[at + 1]))
  end
  if not right then finish(("a wrong reply: %d %s"):format(status, body:sub(1, 200):gsub("%c", " "))) end
  answered, seconds = answered + 1, now() - began
end

function done()
  print(("[%d, %f]"):format(thread:get("answered"), thread:get("seconds")))
end
