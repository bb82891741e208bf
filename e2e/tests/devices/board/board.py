"""A board in QEMU, with its serial port at ./port, and a probe that flashes and resets it through GDB's protocol."""

import os
import socket
import struct
import sys
import tty

BOOTS, IS_WEDGED = 0x20000000, 0x20000004


def power():
    # QEMU's own pseudo-terminal drops output until it notices a reader, which a real adapter does not.
    master, slave = os.openpty()
    tty.setraw(slave)
    os.set_inheritable(slave, True)
    os.symlink(os.ttyname(slave), "port.new")
    os.replace("port.new", "port")
    os.dup2(master, 1)
    options = "-M mps2-an385 -S -display none -monitor none -nic none -serial stdio -gdb unix:probe,server=on,wait=off"
    os.execvp("qemu-system-arm", ["qemu-system-arm", *options.split()])


class Probe:
    def __init__(self):
        self.link = socket.socket(socket.AF_UNIX)
        self.link.connect("probe")
        self.answers = self.link.makefile("rb")

    def ask(self, request):
        self.link.sendall(b"$%s#%02x" % (request.encode(), sum(request.encode()) % 256))
        while True:
            answer = b"".join(iter(lambda: self.answers.read(1) or sys.exit("the board is gone"), b"#"))
            self.answers.read(2)
            self.link.sendall(b"+")
            answer = answer.split(b"$")[1].decode()
            # Attaching stops the processor, which says so unasked.
            if not answer.startswith("T"):
                return answer

    def write(self, address, data):
        for at in range(0, len(data), 1024):
            part = data[at : at + 1024]
            assert self.ask(f"M{address + at:x},{len(part):x}:{part.hex()}") == "OK"

    def reset(self):
        assert self.ask("qRcmd," + b"system_reset".hex()) == "OK"
        self.ask("D")

    def flash(self, path):
        if int(self.ask(f"m{IS_WEDGED:x},4"), 16):
            sys.exit("the board is wedged")
        image = open(path, "rb").read()
        if image[:4] != b"\x7fELF":
            sys.exit("this is not an image")
        (table,), (size, count) = struct.unpack_from("<I", image, 28), struct.unpack_from("<HH", image, 42)
        for entry in range(count):
            kind, offset, _, address, length = struct.unpack_from("<5I", image, table + entry * size)
            if kind == 1:
                self.write(address, image[offset : offset + length])
        self.write(BOOTS, bytes(4))
        self.reset()


if sys.argv[1] == "power":
    power()
else:
    getattr(Probe(), sys.argv[1])(*sys.argv[2:])
