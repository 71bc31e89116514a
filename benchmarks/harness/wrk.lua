-- Posts the requests of a file in turn, and keeps two fields of every answer.
-- Arguments: the requests' file, the output file, the id's field name, the verdict's pattern, and
-- eight characters that no other run has. A line is an optional key, a tab and a body.

local threads = {}
local MARK = "@@@@@unique@@@@@"

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  requests, marks, turn, sent, answers = {}, {}, 0, 0, {}
  for line in io.lines(args[1]) do
    local tab = line:find("\t", 1, true)
    if tab > 1 then
      wrk.headers["Authorization"] = "Bearer " .. line:sub(1, tab - 1)
    end
    table.insert(requests, wrk.format("POST", nil, nil, line:sub(tab + 1)))
    marks[#requests] = requests[#requests]:find(MARK, 1, true)
  end
  output, id_pattern, verdict_pattern = args[2], '"' .. args[3] .. '":%s*"([^"]+)"', args[4]
  run = args[5]
end

function request()
  turn = turn % #requests + 1
  local text, mark = requests[turn], marks[turn]
  if not mark then
    return text
  end
  sent = sent + 1
  return text:sub(1, mark - 1) .. string.format("%s%08x", run, sent) .. text:sub(mark + #MARK)
end

function response(status, headers, body)
  if status == 429 then
    answers[#answers + 1] = "429 - " .. (headers["retry-after"] or headers["Retry-After"] or "-")
    return
  end
  local id, verdict = body:match(id_pattern), body:match(verdict_pattern)
  answers[#answers + 1] = status .. " " .. (id or "-") .. " " .. (verdict or "-")
end

function done(summary, latency)
  local errors = summary.errors
  local file = assert(io.open(threads[1]:get("output"), "w"))
  file:write(string.format(
    "%d %d %d %d\n", summary.duration, latency:percentile(50), latency:percentile(99),
    errors.connect + errors.read + errors.write + errors.timeout
  ))
  for _, line in ipairs(threads[1]:get("answers")) do
    file:write(line, "\n")
  end
  file:close()
end
