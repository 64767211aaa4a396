"""The virtual machine is what the other tests here take it for."""

from pathlib import Path


def test_it_is_another_boot_and_has_no_network(vm):
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    assert vm(f"cat {boot_id}").stdout != boot_id.read_text()
    assert vm("ls /sys/class/net").stdout == "lo\n"


def test_files_output_and_status_cross(vm, tmp_path):
    (tmp_path / "there").write_bytes(bytes(range(256)))
    run = vm("cp there /disk; cp /disk/there back; weft --version; echo oh >&2; exit 3", status=3)
    assert (tmp_path / "back").read_bytes() == bytes(range(256))
    assert run.stdout.startswith("weft ") and run.stderr == "oh\n"


def test_settings_do_not_outlast_a_script(vm):
    vm("sysctl kernel.perf_event_paranoid=-1; echo 0 >/sys/devices/system/cpu/cpu1/online")
    assert vm("sysctl -n kernel.perf_event_paranoid; nproc").stdout == "3\n2\n"
