from stream_ids.cli import main

main()
