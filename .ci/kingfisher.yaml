# The fake secrets in tests and examples, each by its whole value. No file or rule is exempt.
# Every commit is scanned, so an entry stays after its test has gone. A real secret must be revoked, and never listed.
filters:
  skip_regex:
    - ^(hunter2|secret|PASSWORD|POSTGRES_PASSWORD|REDIS_PASSWORD)$
    - ^ghp_standIn(StandIn){3}00000001$
