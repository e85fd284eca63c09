"""The queue. This is the only module that knows RQ.

RQ delivers job ids, each to one worker, from one list that is kept in round-robin order of the
jobs' owners. It holds no job state: its own bookkeeping notices a dead worker only after minutes
and lets a late one overwrite a newer result. `JobRepository` holds that state, so a lost or
repeated queue entry does no harm.
"""

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.exceptions import DequeueTimeout
from rq.job import Job as QueueEntry
from rq.serializers import JSONSerializer

_QUEUE_NAME = "unshade"
_LAST_OWNER_KEY = "unshade:last_owner"  # of the job that started most recently


def get_owner_queue_key(owner: str) -> str:
    """Return the key of the sorted set of one owner's queued jobs, in the order they will run."""
    return f"unshade:owner_queued:{owner}"


class JobQueue:
    """Methods that take a `pipeline` belong in the transaction that changes the job's record."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._queue = Queue(_QUEUE_NAME, connection=redis, serializer=JSONSerializer)

    def enqueue(self, pipeline: Pipeline, job_id: str, owner: str) -> None:
        """Queue a new job for its owner's next turn."""
        self._queue.enqueue_call("unshade.job", job_id=job_id, pipeline=pipeline)
        pipeline.execute_command(  # type: ignore[no-untyped-call]
            "SCHEDULE_ROUND_ROBIN",  # defined in transaction.lua
            self._queue.key,
            QueueEntry.redis_job_namespace_prefix,
            _LAST_OWNER_KEY,
            get_owner_queue_key(owner),
            owner,
        )

    def enqueue_at_front(self, pipeline: Pipeline, job_id: str, owner: str) -> None:
        """Queue a job that has already waited for its turn."""
        self._queue.enqueue_call("unshade.job", job_id=job_id, at_front=True, pipeline=pipeline)
        pipeline.zadd(get_owner_queue_key(owner), {job_id: 0})

    def record_turn(self, pipeline: Pipeline, owner: str) -> None:
        """Record that a job of `owner` is starting."""
        pipeline.set(_LAST_OWNER_KEY, owner)

    def remove(self, pipeline: Pipeline, job_id: str, owner: str) -> None:
        self._queue.remove(job_id, pipeline=pipeline)
        pipeline.lrem(self._queue.intermediate_queue_key, 0, job_id)  # stored by release 0.1
        pipeline.delete(QueueEntry.key_for(job_id))
        pipeline.zrem(get_owner_queue_key(owner), job_id)

    def list_job_ids(self) -> set[str]:
        return set(self._queue.get_job_ids())

    def dequeue(self, timeout_seconds: int) -> str | None:
        """Return the next job id as soon as there is one, or None after `timeout_seconds`."""
        # RQ's worker classes use BLMOVE and register themselves, and a full Redis rejects both.
        try:
            _, job_id = Queue.lpop([self._queue.key], timeout_seconds, self._redis)
        except DequeueTimeout:
            return None
        return job_id.decode() if isinstance(job_id, bytes) else str(job_id)
