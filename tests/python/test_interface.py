"""The interfaces against the records of what earlier programs were written for: interface.py and public_names.py."""

import shutil
import subprocess

import interface
import public_names
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def current():
    return interface.describe()


def test_nothing_in_the_record_has_changed(current):
    assert len(interface.recorded()) > 700
    assert list(interface.breaks(interface.recorded(), current)) == []
    assert interface.recorded() == current, "after an addition, run tests/python/interface.py"


@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecatedSince20")  # From importing Ray.
def test_every_recorded_python_name_flag_and_route_is_still_there(build):
    recorded, found = public_names.recorded(), public_names.current(build)
    assert {"ramet.Session.fork(at=) at 1", "ramet run --max-tokens", "POST /v1/messages"} < recorded
    assert recorded - found == set()
    assert found - recorded == set(), "after an addition, run tests/python/public_names.py"


def test_no_struct_that_callers_make_ends_in_padding(current):
    assert list(interface.padded_at_the_end(current)) == []


def test_breaks_are_found_and_additions_pass(current, tmp_path):
    include = shutil.copytree(interface.INCLUDE, tmp_path / "include")
    for header, old, new in [
        ("status.h", "RAMET_ERR_IO = 3,", "RAMET_ERR_IO = 30, RAMET_ERR_NEW = 31,"),
        ("status.h", "void ramet_free(void *memory);", "void ramet_new(void);"),
        ("text.h", "size_t ramet_messages_count", "int ramet_messages_count"),
        ("generate.h", "} ramet_part;", "size_t more; } ramet_part;"),
        ("generate.h", "} ramet_result;", "size_t more; } ramet_result;"),
        ("generate.h", "} ramet_generate_options;", "uint32_t more; } ramet_generate_options;"),
        ("session.h", "uint64_t position, hash;", "uint64_t hash, position;"),
        ("session.h", "uint64_t salt;", "uint32_t in_the_gap; uint64_t salt;"),
    ]:
        file = include / "ramet" / header
        file.write_text(file.read_text().replace(old, new))
    changed = interface.describe(include)
    assert {message.split()[1] for message in interface.breaks(current, changed)} == {
        "RAMET_ERR_IO",
        "ramet_free",
        "ramet_messages_count",
        "ramet_part",
        "ramet_checkpoint.position",
        "ramet_checkpoint.hash",
        "ramet_session_options.in_the_gap",
    }
    assert list(interface.padded_at_the_end(changed)) == ["ramet_generate_options"]


def exported(library, *flags):
    command = ["nm", "--defined-only", "--extern-only", "--format=just-symbols", *flags, library]
    return {f"function {name}" for name in subprocess.check_output(command, text=True).split() if ":" not in name}


def test_the_libraries_export_the_functions_of_the_headers_and_nothing_else(current, build):
    declared = {key for key in current if key.startswith("function ")}
    assert exported(build / "libramet.so", "--dynamic") == declared
    assert exported(build / "packaging/libramet.a") == declared
    assert {"function ramet_matmul"} < exported(build / "libramet_tensor.so", "--dynamic") < declared
    for plugin in build.glob("libramet_[cw]*.so"):
        assert exported(plugin, "--dynamic") == {"function ramet_device_plugin_open"}


def test_the_version_is_the_same_in_each_form(build):
    source = "RAMET_VERSION_MAJOR RAMET_VERSION_MINOR RAMET_VERSION_PATCH RAMET_VERSION"
    *numbers, text = interface.clang(interface.INCLUDE, "-E", "-P", source=source).split()[-4:]
    assert f'"{".".join(numbers)}"' == text
    for name in "libramet", "libramet_tensor":
        dynamic = subprocess.check_output(["readelf", "--dynamic", build / f"{name}.so.{'.'.join(numbers)}"], text=True)
        assert f"soname: [{name}.so.{numbers[0]}]" in dynamic
