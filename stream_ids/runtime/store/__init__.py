"""What workers and people share through Redis. Every call may raise `redis.RedisError`."""
