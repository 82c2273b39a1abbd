from sidekicks_bridge.cli import main

main()
