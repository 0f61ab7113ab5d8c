"""Settings, Kafka clients and the services that move blocks between stages."""
