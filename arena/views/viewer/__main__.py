"""The viewer of a tournament that another process plays: `python -m arena.views.viewer FOLDER PID`."""

import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # until the viewer is up, Ctrl-C is for the tournament to answer
    from arena.views.follower import Follower
    from arena.views.leaderboard import Options
    from arena.views.viewer.app import view
    from arena.views.viewer.process import STOP_THE_RUN

    try:
        view(Follower(Path(sys.argv[1]), Options()), closes_at_end=True, runner=int(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(STOP_THE_RUN)


if __name__ == "__main__":
    main()
