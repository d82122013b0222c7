from evenwire.cli import main

main()
