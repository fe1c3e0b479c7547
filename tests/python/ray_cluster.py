"""Runs ramet.serve on a Ray of its own until its input ends: ray_cluster.py FOLDER PORT MODEL FLAG...

That Ray is kept from asking anything of another host.
"""

import os
import sys
from pathlib import Path


def keep_to_this_machine(home):
    # Without this file, Ray asks the clouds' metadata addresses where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ["HOME"] = str(home)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Its address is then loopback, not that of a route out.


def main(folder, port, model, *flags):
    keep_to_this_machine(Path(folder))

    import ray
    from ramet.serve import application
    from ray import serve

    ray.init(
        address="local",
        include_dashboard=False,
        log_to_driver=False,
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},  # Ray would ask the metadata address about one.
        object_store_memory=80 << 20,
        _temp_dir=folder,
    )
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": int(port)})
        serve.run(application(model, Path(folder, "sessions"), max_body=1 << 20, flags=flags))
        print("ready", flush=True)
        sys.stdin.read()
        serve.shutdown()
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
