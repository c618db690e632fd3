from ranktally.cli import main

main()
