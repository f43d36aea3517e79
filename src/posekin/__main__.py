from posekin.cli import main

main()
