"""Each virtual host has a name of its own, which all of them can resolve."""

from processes import by_label
from virtual_support import results

RESOLVES = """
import json, os, socket
peers = {}
for name in "virtual-w-0", "virtual-w-1":
    address = socket.gethostbyname(name)
    canonical = socket.getaddrinfo(name, 1, flags=socket.AI_CANONNAME)[0][3]
    assert canonical == socket.getfqdn(name) == name
    assert socket.gethostbyname_ex(name) == socket.gethostbyaddr(address) == (name, [], [address])
    assert socket.getnameinfo((address, 7), socket.NI_NUMERICSERV) == (name, "7")
    assert socket.getnameinfo((address, 7), socket.NI_NUMERICHOST)[0] == address
    peers[name] = address
assert peers[socket.gethostname()] == os.environ["GCE_METADATA_IP"].split(":")[0]
print("RESULT", json.dumps(peers))
"""


def test_every_way_to_ask_gives_the_hosts_own_name(slicerun):
    script = "uname -n; cat /etc/hostname /proc/sys/kernel/hostname; printenv HOSTNAME"
    run = slicerun("exec", "--virtual", "v4-16", "--", "sh", "-c", script, env={"HOSTNAME": "here"})
    assert by_label(run.stdout) == {"w0": ["virtual-w-0"] * 4, "w1": ["virtual-w-1"] * 4}


def test_names_and_addresses_lead_to_each_other(slicerun):
    run = slicerun("exec", "--virtual", "v4-16", "--no-fold", "--", "python", "-c", RESOLVES)
    first, second = results(run)
    assert first == second and len(set(first.values())) == 2
