import socket
import subprocess
import sys

from bench.rig import BLOCK, HOST, ROOT, free_port


def test_a_port_whose_udp_neighbour_is_taken_is_passed_over():
    port = free_port()
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind((HOST, port + 1))
        assert port not in {free_port() for _ in range(BLOCK // 2)}


def test_another_process_gets_other_ports():
    ours = {free_port() for _ in range(BLOCK // 2)}
    code = "from bench.rig import free_port; print(free_port())"
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)) not in ours
