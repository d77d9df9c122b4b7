-- Turns a bare LuaJIT into Karmada's dialect. Whatever could loop for long inside C is redone here,
-- where the time limit's hook fires.

local host = ...
local error, ipairs, select, tonumber, type, unpack = error, ipairs, select, tonumber, type, unpack
local rawPcall, rawTostring = pcall, tostring
local concat, insert, sort = table.concat, table.insert, table.sort
local format, sub = string.format, string.sub
local floor, max = math.floor, math.max

local stringMethods = getmetatable("")

-- Base

local function refusal(name)
  return function()
    error(name .. " is not available to scripts", 2)
  end
end

for _, name in ipairs({
  "collectgarbage", "dofile", "getfenv", "getmetatable", "load", "loadfile", "loadstring", "module", "newproxy",
  "rawequal", "rawget", "rawset", "setfenv", "setmetatable",
}) do
  _G[name] = refusal(name)
end
_G.coroutine, _G.gcinfo, _G.rawlen, string.dump, table.move = nil, nil, nil, nil, nil

-- Karmada prints numbers in full, where LuaJIT stops at 14 digits.
local function toText(value)
  if type(value) ~= "number" then
    return rawTostring(value)
  elseif value == floor(value) and value > -2 ^ 63 and value < 2 ^ 63 then
    return format("%.0f", value)
  end
  for digits = 15, 16 do
    local text = format("%." .. digits .. "g", value)
    if tonumber(text) == value then
      return text
    end
  end
  return format("%.17g", value)
end
tostring = toText

-- An error costs a traceback of the whole stack. Once time is up, every open pcall passes one on,
-- so their number is bounded, as it is in Karmada.
local MAX_OPEN_PCALLS = 200
local openPcalls = 0

local function caught(openBefore, succeeded, ...)
  openPcalls = openBefore
  if succeeded then
    return true, ...
  end
  host.checkCaught()
  local problem = ...
  return false, type(problem) == "userdata" and rawTostring(problem) or problem
end

local function protectedCall(...)
  local openBefore = openPcalls
  if openBefore == MAX_OPEN_PCALLS then
    return false, "stack overflow"
  end
  openPcalls = openBefore + 1
  return caught(openBefore, rawPcall(...))
end
pcall = protectedCall

local function handled(handler, succeeded, ...)
  if succeeded then
    return true, ...
  end
  return false, (select(2, protectedCall(handler, ...)))
end

-- The real one may run its handler inside the hook, where no hook can stop it.
function xpcall(body, handler, ...)
  return handled(handler, protectedCall(body, ...))
end

function print(...)
  local words = { ... }
  for i = 1, select("#", ...) do
    words[i] = toText(words[i])
  end
  host.log(concat(words, "\t"))
end

-- table and math

function table.insert(list, ...)
  if select("#", ...) ~= 2 then
    return insert(list, ...)
  end
  local position, value = ...
  position = floor(position)
  for i = #list, position, -1 do
    list[i + 1] = list[i]
  end
  list[position] = value
end

local sortDepth = 0

function table.sort(list, before)
  if sortDepth == 16 then
    error("sorts are nested too deeply", 2) -- Each level takes native stack.
  end
  sortDepth = sortDepth + 1
  local succeeded, problem = rawPcall(sort, list, function(a, b)
    if before then
      return before(a, b)
    end
    return a < b
  end)
  sortDepth = sortDepth - 1
  if not succeeded then
    error(problem, 0)
  end
end

math.mod = math.fmod

-- string

local function checked(text)
  if type(text) ~= "string" and type(text) ~= "number" then
    error("string expected, got " .. type(text))
  end
  return toText(text)
end

local function find(text, pattern, from, plain)
  text, from = checked(text), floor(from or 1)
  if from > #text + 1 then
    from = #text + 1
  end
  return host.search(text, checked(pattern), max(from < 0 and #text + from + 1 or from, 1), not not plain)
end
string.find = find

local function captures(text, first, last, ...)
  if not first then
    return nil
  elseif select("#", ...) == 0 then
    return sub(text, first, last)
  end
  return ...
end

function string.match(text, pattern, from)
  return captures(text, find(text, pattern, from))
end

-- Iterates over the matches, giving each one's first position, last position and captures.
local function matches(text, pattern)
  local from = 1
  local function advance(first, last, ...)
    from = first and max(last, first) + 1 or #text + 2
    return first, last, ...
  end
  return function()
    if from <= #text + 1 then
      return advance(find(text, pattern, from))
    end
  end
end

function string.gmatch(text, pattern)
  text = checked(text)
  local nextMatch = matches(text, pattern)
  return function()
    return captures(text, nextMatch())
  end
end
string.gfind = string.gmatch

local gsub

local function replacementFor(replacement, whole, ...)
  if type(replacement) == "function" then
    return (replacement(...))
  elseif type(replacement) == "table" then
    return replacement[(...)]
  end
  local captured = { whole, ... }
  return (gsub(replacement, "%%(.)", function(mark)
    if mark < "0" or mark > "9" then
      return mark
    end
    return captured[mark + 1] or error("invalid capture index in replacement")
  end))
end

function gsub(text, pattern, replacement, limit)
  text = checked(text)
  limit = limit or #text + 1
  if sub(pattern, 1, 1) == "^" and limit > 1 then
    limit = 1
  end
  local nextMatch, pieces, done, count = matches(text, pattern), {}, 0, 0
  while count < limit do
    local match = { nextMatch() }
    local first, last = match[1], match[2]
    if not first then
      break
    end
    local whole = sub(text, first, last)
    pieces[2 * count + 1] = sub(text, done + 1, first - 1)
    pieces[2 * count + 2] = checked(replacementFor(replacement, whole, captures(text, unpack(match))) or whole)
    done, count = last, count + 1
  end
  return concat(pieces) .. sub(text, done + 1), count
end
string.gsub = gsub

-- os and kube

os = {
  time = function(date)
    return host.time(date)
  end,
  date = function(layout, time)
    return host.date(layout, time)
  end,
}

local kube = {
  resourceAdd = function(...)
    return host.add({ ... }, select("#", ...))
  end,
}
for _, name in ipairs({ "getResourceQuantity", "accuratePodRequirements", "getPodDependencies" }) do
  kube[name] = function(first, second)
    return host[name](first, second)
  end
end

-- The globals for one run. A script never sees the tables above, only these copies.

local function copy(original)
  local new = {}
  for key, value in pairs(original) do
    new[key] = value
  end
  return new
end

local function everything()
  local globals = copy(_G)
  local loaded = { _G = globals, math = copy(math), os = copy(os), string = copy(string), table = copy(table) }
  for name, library in pairs(loaded) do
    globals[name] = library
  end
  loaded.kube = copy(kube)
  function globals.require(name)
    return loaded[name] or error("module " .. toText(name) .. " not found", 2)
  end
  return globals
end

local function only(names)
  local globals = {}
  for _, name in ipairs(names) do
    local value = _G[name]
    globals[name] = type(value) == "table" and copy(value) or value
  end
  return globals
end

return function(names)
  local globals = names and only(names) or everything()
  stringMethods.__index, sortDepth, openPcalls = globals.string or string, 0, 0
  if globals.math then
    math.randomseed(0)
  end
  return globals
end
