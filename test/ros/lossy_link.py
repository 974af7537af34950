"""Usage: lossy_link.py DOMAIN LOSS_FILE COMMAND...

Runs a ROS process in a new network namespace, joined to this one by a link that drops the share of packets given in
LOSS_FILE. Both sides have only loopback: the link is a relay between their DDS ports, so it needs no `ip` or `tc`.
"""

import ctypes
import fcntl
import os
import random
import select
import socket
import struct
import sys
from pathlib import Path

FAR_PARTICIPANT = 20  # low enough for the near side's discovery to try it
CLONE_NEWNET, SIOCSIFFLAGS = 0x40000000, 0x8914
PROFILE = f"""<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="far" is_default_profile="true"><rtps>
    <participantID>{FAR_PARTICIPANT}</participantID>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
    <builtin><initialPeersList><locator><udpv4><address>127.0.0.1</address></udpv4></locator></initialPeersList></builtin>
  </rtps></participant>
</profiles>"""


def listen(domain, participant):
    """Bind a participant's two unicast ports, as RTPS numbers them."""
    ends = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
    for offset, end in enumerate(ends):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        end.bind(("127.0.0.1", 7410 + 250 * domain + 2 * participant + offset))
    return ends


def relay(near, far, loss_file, parent):
    chance = random.Random(0)
    while os.getppid() == parent:
        for end in select.select([*near, *far], [], [], 0.2)[0]:
            packet = end.recv(1 << 16)
            if chance.random() >= float(loss_file.read_text() or 0):
                (far if end in near else near)[0].sendto(packet, end.getsockname())


def main(domain, loss_file, *command):
    near = listen(int(domain), FAR_PARTICIPANT)
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        sys.exit("cannot make a network namespace")
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))
    far, parent = [end for number in range(FAR_PARTICIPANT) for end in listen(int(domain), number)], os.getpid()
    if not os.fork():
        return relay(near, far, Path(loss_file), parent)
    (profile := Path(loss_file).with_suffix(".xml")).write_text(PROFILE)
    os.environ.update(
        FASTRTPS_DEFAULT_PROFILES_FILE=str(profile),
        ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
        ROS_DOMAIN_ID=domain,
    )
    return os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
