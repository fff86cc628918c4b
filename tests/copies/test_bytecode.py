import os
import shutil
import subprocess
import sys
import time

from my_agent.copies.bytecode import Bytecode


def value(folder, bytecode, text, then="", when=1e9):
    """Import a module in a fresh copy, by default with the same size and time. Also says whether it was compiled."""
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    (folder / "shop.py").write_text(text)
    os.utime(folder / "shop.py", (when, when))
    bytecode.lend(folder)
    began = time.time_ns()
    command = [sys.executable, "-ESv", "-c", f"import shop; print(shop.n); {then}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    bytecode.take_back(folder, began)
    return int(done.stdout), f"# created '{folder}" in done.stderr


def test_only_the_same_content_is_spared_compiling(tmp_path):
    bytecode = Bytecode()
    assert [value(tmp_path, bytecode, f"n = {n}") for n in (1, 1, 2)] == [(1, True), (1, False), (2, True)]
    assert value(tmp_path, bytecode, "n = 1", when=2e9) == (1, False)


def test_a_source_that_the_check_rewrote_keeps_nothing(tmp_path):
    bytecode = Bytecode()
    value(tmp_path, bytecode, "n = 1", then="open('shop.py', 'w').write('n = 2')")
    assert value(tmp_path, bytecode, "n = 2") == (2, True)
