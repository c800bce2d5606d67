from ._supervisor import main

main()
