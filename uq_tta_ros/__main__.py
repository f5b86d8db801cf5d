from uq_tta_ros.cli import main

main()
