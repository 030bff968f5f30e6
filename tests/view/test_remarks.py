"""What many workers say, the user hears once."""

SPEAKER = """
import os, sys
from _slicerun._task import status
rank = os.environ["RANK"]
for line in "repair b", "repair a", "repair b", "note from all", f"note from {rank}":
    status.send(line)
sys.exit(int(sys.argv[1]))
"""


def launch(slicerun, *flags, processes, status=0):
    script = slicerun.write("speaker.py", SPEAKER)
    arguments = ("launch", "--cpu", "--num_processes", processes, *flags, script, status)
    return slicerun(*arguments, status=status).stderr


def test_each_note_and_repair_is_named_once_whoever_sends_it(slicerun):
    lines = launch(slicerun, processes=3).splitlines()
    for text in "from all", "from 0", "from 1", "from 2":
        assert lines.count(f"slicerun: {text}") == 1
    assert lines[-1] == "slicerun: repairs that took effect: b, a"


def test_repairs_come_before_a_failure_and_not_with_quiet(slicerun):
    text = launch(slicerun, processes=1, status=3)
    assert text.index("repairs that took effect") < text.index("status 3")
    assert "repairs" not in launch(slicerun, "--quiet", processes=1)
