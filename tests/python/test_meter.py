import asyncio
import ctypes
import gc
import os
import pathlib
import pickle
import pty
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import powermeter

pytestmark = pytest.mark.filterwarnings("error")


def test_nested_measurements_agree_with_report_and_the_truth(simulate, report):
    simulator = simulate("ardupower", "--write-calibration", "board.csv", "--truth", "truth.csv")
    with powermeter.Meter(
        "./meter", device="ardupower", calibration="board.csv", lines=range(4), output="run.csv"
    ) as meter:

        @meter.measure()
        def step():
            time.sleep(1.1)

        with meter.measure("all") as whole:
            worker = threading.Thread(target=step)
            worker.start()
            with meter.measure("inner"):
                time.sleep(1.5)
            worker.join()
    simulator.terminate()
    simulator.wait()

    truth = np.loadtxt("truth.csv", delimiter=",", skiprows=1, usecols=range(5))
    joules = np.concatenate([[0], np.cumsum(np.diff(truth[:, 0]) * truth[1:, 1:].sum(axis=1))])
    sections = {section["name"]: section for section in report("run.csv")["sections"]}
    assert set(sections) == {result.name for result in meter.results} == {"all", "inner", step.__qualname__}
    for result in meter.results:
        assert result.joules == pytest.approx(sections[result.name]["joules"], rel=1e-6)
        before, after = np.interp([result["from"], result["to"]], truth[:, 0], joules)
        assert result.joules == pytest.approx(after - before, rel=1e-3)
    assert whole.coverage == 1
    assert whole.mean_watts == pytest.approx(whole.joules / whole.seconds)
    assert [line["name"] for line in whole.lines] == ["line0", "line1", "line2", "line3"]


def test_names_daemons_and_host_counters_are_sources(simulate, monkeypatch):
    simulate("lmg95", "--load", "constant:80", "--noise", "0")
    pathlib.Path("meters.conf").write_text("[wall]\ndevice = lmg95\nport = meter\n")
    monkeypatch.setenv("POWERMETER_CONFIG", "meters.conf")

    def watts_of(source):
        with powermeter.Meter(source) as meter, meter.measure() as result:
            time.sleep(1.2)
        return result.mean_watts

    assert watts_of("wall") == watts_of("meter") == pytest.approx(80)
    command = [sys.executable, "-m", "powermeter", "serve", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            assert watts_of(daemon.stdout.readline().strip().rstrip("/") + "/wall") == pytest.approx(80)
        finally:
            daemon.terminate()

    chip = pathlib.Path("sys/class/hwmon/hwmon0")
    chip.mkdir(parents=True)
    (chip / "name").write_text("amdgpu\n")
    (chip / "power1_input").write_text("42000000\n")
    monkeypatch.setenv("POWERMETER_SYSTEM_ROOT", os.getcwd())
    with powermeter.Meter("hwmon", cycle=0.1) as meter:
        assert next(iter(meter)).values[0, 0] == 42


def test_batches_are_arrays_of_the_logged_rows():
    with powermeter.Meter("sim", device="lmg450", lines="0-1", count=20, output="run.csv") as meter:
        batches = list(meter.batches())
    log = powermeter.read("run.csv")
    assert list(log.columns) == ["time", *batches[0].columns] == ["time", "line0_W", "line1_W"]
    assert np.array_equal(np.concatenate([batch.times for batch in batches]), log["time"])
    assert np.allclose(np.concatenate([batch.values for batch in batches]), log[meter.columns], rtol=1e-6)
    assert meter.totals["frames"] == 20


def test_doubts_are_warnings_and_tables_keep_text_as_text(simulate):
    simulator = simulate("lmg95")
    with powermeter.Meter("meter", device="lmg95") as meter:
        with meter.measure("<b>epoch") as result:
            time.sleep(0.5)
            simulator.terminate()
            time.sleep(1.5)
        with pytest.warns(powermeter.MeterWarning, match="'<b>epoch' has a coverage of only") as caught:
            assert result.coverage < 0.5
    assert caught[0].filename == __file__
    for page in (result._repr_html_(), meter.results._repr_html_()):
        assert "&lt;b&gt;epoch" in page and "<b>" not in page and "coverage of only" in page
    assert meter.results.to_frame()["joules"].tolist() == [result.joules]


def test_errors_have_the_command_lines_messages():
    told = subprocess.run(
        [sys.executable, "-m", "powermeter", "stream", "-d", "lmg95", "/dev/none"], capture_output=True, text=True
    )
    with pytest.raises(powermeter.Error) as caught:
        powermeter.Meter("/dev/none", device="lmg95")
    assert told.stderr == f"powermeter: error: {caught.value}\n"
    assert pickle.loads(pickle.dumps(caught.value)).code == "port_absent"
    with pytest.raises(powermeter.InputError, match="no option --colour"):
        powermeter.Meter("sim", device="lmg95", colour="red")
    with pytest.raises(powermeter.InputError, match=r"missing\.csv"):
        powermeter.read("missing.csv")
    with (
        powermeter.Meter("sim", device="lmg95") as meter,
        meter.measure() as result,
        pytest.raises(powermeter.Error, match="not ended"),
    ):
        _ = result.joules
    with pytest.raises(powermeter.Error, match="closed"), meter.measure():
        pass


def test_a_coroutine_is_measured_until_it_ends():
    with powermeter.Meter("sim", device="ardupower") as meter:
        asyncio.run(meter.measure("wait")(asyncio.sleep)(0.3))
    assert meter.results[0].seconds >= 0.3


def test_a_cell_can_run_again(simulate):
    simulate("lmg95", "--load", "constant:80", "--noise", "0")
    options = {"device": "lmg95", "output": "run.csv", "force": True}
    meter = powermeter.Meter("meter", **options)
    with meter.measure() as first:
        time.sleep(0.6)
    del meter
    gc.collect()
    meter = powermeter.Meter("meter", **options)
    with pytest.warns(powermeter.MeterWarning, match="earlier Meter"):
        meter = powermeter.Meter("meter", **options)
    meter.close()
    assert first.mean_watts == pytest.approx(80) and first.coverage == 1


def test_a_change_of_folder_moves_neither_the_log_nor_the_port(simulate, report):
    simulate("lmg95", "--fault", "unplug=0.3s@0.5s")
    os.mkdir("elsewhere")
    with powermeter.Meter("meter", device="lmg95", output="run.csv") as meter:
        os.chdir("elsewhere")
        time.sleep(3)
        with meter.measure() as result:
            time.sleep(0.6)
    assert result.coverage == 1 and meter.totals["reconnects"] == 1
    assert os.listdir() == []
    assert report("../run.csv")["to"] >= result["to"]


def test_a_forked_worker_neither_reads_nor_stops_nor_keeps_the_meter(simulate):
    simulate("lmg95")
    script = """if True:
        import os, sys, time, powermeter
        reader, writer = os.pipe()
        with powermeter.Meter("meter", device="lmg95", output="run.csv") as meter, meter.measure() as result:
            if os.fork() == 0:
                try:
                    next(iter(meter))
                except powermeter.Error as error:
                    sys.exit(error.code != "forked")
            assert os.wait()[1] == 0
            if os.fork() == 0:
                os.close(writer)
                os.read(reader, 1)
                os._exit(0)
            time.sleep(0.7)
        assert result.coverage == 1 and meter.totals["gaps"] == 0
        powermeter.Meter("meter", device="lmg95", output="run.csv", append=True).close()
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_ctrl_c_ends_every_wait(simulate):
    def is_interrupted(wait):
        threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            wait()

    # A shell leaves it ignored in what it runs in the background.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for device in ("lmg95", "powersensor3"):
        is_interrupted(lambda device=device: powermeter.Meter("/dev/none", device=device, wait=True))
    is_interrupted(lambda: powermeter.Meter(os.ttyname(pty.openpty()[1]), device="smartpower3"))

    simulator = simulate("lmg95")
    with powermeter.Meter("meter", device="lmg95") as meter:
        simulator.send_signal(signal.SIGSTOP)
        with meter.measure() as result:
            pass
        is_interrupted(lambda: result.joules)
        is_interrupted(lambda: list(meter))
        simulator.send_signal(signal.SIGCONT)
        with pytest.warns(powermeter.MeterWarning):
            assert result.seconds < 1


def test_the_reader_needs_no_lock():
    with powermeter.Meter("sim", device="ardupower") as meter, meter.measure() as result:
        # A function of ctypes' PyDLL keeps the lock throughout.
        ctypes.PyDLL(None).sleep(2)
    assert result.coverage == 1 and meter.totals["frames_lost"] == 0


def test_read_takes_another_tools_table():
    pathlib.Path("-gpu.csv").write_text(
        "when;power (mW);other (mW)\n01.03.2026 12:00:00;1500;1\n01.03.2026 12:00:01;NA;2\n"
        "01.03.2026 12:00:02;2500;3\n",
        encoding="utf-16",
    )
    log = powermeter.read("-gpu.csv", zone="+01:00", date_order="dmy", watts=["power"])
    assert str(log.index[0]) == "2026-03-01 11:00:00+00:00"
    assert np.array_equal(log["power_W"], [1.5, np.nan, 2.5], equal_nan=True)


def test_what_is_declared_of_overlap_holds_as_on_the_command_line():
    pathlib.Path("names.csv").write_text("line,name\n0,psu\n1,psu.cpu\n2,fan\n")

    def lines_and_total(**declared):
        with powermeter.Meter("sim", device="lmg450", calibration="names.csv", **declared) as meter:
            with meter.measure() as result:
                time.sleep(0.6)
            return {line["name"]: line["joules"] for line in result.lines}, result.joules

    lines, total = lines_and_total(apart=True)
    assert total == pytest.approx(lines["psu"] + lines["fan"])
    lines, total = lines_and_total(inside="psu")
    assert total == pytest.approx(lines["psu"])


def test_a_recording_that_is_cut_or_partly_read_does_not_pass_for_whole():
    with powermeter.Meter("sim", device="ardupower", duration=0.5, capture="capture") as meter:
        list(meter)
    with powermeter.Meter("capture") as meter:
        next(iter(meter))
        with pytest.raises(powermeter.InputError, match="have passed"), meter.measure():
            pass
    os.truncate("capture", os.path.getsize("capture") // 2)
    with powermeter.Meter("capture") as meter, meter.measure() as result:
        pass
    with pytest.warns(powermeter.MeterWarning, match="cut short"):
        assert result.joules > 0


def test_a_failure_and_dropped_rows_are_told_to_those_who_do_not_look(simulate):
    simulator = simulate("lmg95")
    meter = powermeter.Meter("meter", device="lmg95", reconnect=False, buffer=0.2)
    next(iter(meter))
    time.sleep(1)
    with pytest.warns(powermeter.MeterWarning, match="rows are lost"):
        next(iter(meter))
    simulator.terminate()
    time.sleep(1)
    with pytest.warns(powermeter.MeterWarning, match="the meter has stopped"):
        meter.close()
