-- Posts the bodies of a file in turn, and keeps two fields of every answer.
-- Arguments: the bodies' file, the output file, the id's field name, the verdict's pattern.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  requests, turn, answers = {}, 0, {}
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format("POST", nil, nil, body))
  end
  output, id_pattern, verdict_pattern = args[2], '"' .. args[3] .. '":%s*"([^"]+)"', args[4]
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, headers, body)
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
