-- Checks preconditions, then runs commands, atomically. transaction.py builds the arguments:
--   precondition count, {comparison, operand, command}..., {command}...
-- where a command is its word count followed by its words.
-- Returns 0, or the 1-based index of the first precondition that does not hold.

local cursor = 0

local function read_argument()
  cursor = cursor + 1
  return ARGV[cursor]
end

local function read_command()
  local word_count = tonumber(read_argument())
  cursor = cursor + word_count
  return unpack(ARGV, cursor - word_count + 1, cursor)
end

-- Moves the job at the tail of the RQ list to its owner's next turn, which keeps the list in
-- round-robin order: after the owner's last queued job, and after one job of each other owner.
local function schedule_round_robin(queue_key, entry_prefix, last_owner_key, owner_jobs_key, owner)
  local job_id = redis.call('RPOP', queue_key)
  local previous_id = redis.call('ZRANGE', owner_jobs_key, -1, -1)[1]
  local previous_index = previous_id and redis.call('LPOS', queue_key, previous_id)
  local has_had_turn = {}
  if not previous_id then
    has_had_turn[redis.call('GET', last_owner_key) or owner] = true
  end

  local successor_id
  for _, other_id in ipairs(redis.call('LRANGE', queue_key, (previous_index or -1) + 1, -1)) do
    local other_owner = redis.call('HGET', entry_prefix .. other_id, 'owner')
    if other_owner and other_owner ~= owner then
      if has_had_turn[other_owner] then
        successor_id = other_id
        break
      end
      has_had_turn[other_owner] = true
    end
  end

  if successor_id then
    redis.call('LINSERT', queue_key, 'BEFORE', successor_id, job_id)
  else
    redis.call('RPUSH', queue_key, job_id)
  end
  local previous_rank = previous_id and redis.call('ZSCORE', owner_jobs_key, previous_id) or 0
  redis.call('ZADD', owner_jobs_key, previous_rank + 1, job_id)
  redis.call('HSET', entry_prefix .. job_id, 'owner', owner)
end

local function run_command(name, ...)
  if name == 'SCHEDULE_ROUND_ROBIN' then
    schedule_round_robin(...)
  else
    redis.call(name, ...)
  end
end

for index = 1, tonumber(read_argument()) do
  local comparison = read_argument()
  local operand = read_argument()
  local reply = redis.call(read_command())
  if comparison == 'equal' and (reply or '') ~= operand then
    return index
  elseif comparison == 'below' and tonumber(reply or 0) >= tonumber(operand) then
    return index
  end
end

while cursor < #ARGV do
  run_command(read_command())
end
return 0
