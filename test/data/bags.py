"""Record bags as a camera's driver would."""

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from tracker_ros.data.bag_reader import COMPRESSED, RAW
from tracker_ros.data.camera_buffers import encode

EPOCH_NS = 1_700_000_000_000_000_000
STEP_NS = 50_000_000  # between stamps
RECORDED_STEP_NS = 40_000_000


def record(path, images, topics, storage="MCAP", stamps=None, damaged=()):
    """Write the images on each of `topics`, which maps a name to an encoding."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    new = store.types
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        for topic, encoding in topics.items():
            kind = COMPRESSED if encoding in ("jpeg", "png") else RAW
            connection = writer.add_connection(topic, kind, typestore=store)
            for index, image in enumerate(images):
                stamp = stamps[index] if stamps else EPOCH_NS + index * STEP_NS
                header = new["std_msgs/msg/Header"](new["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9)), "eye")
                buffer = encode(image, encoding)
                data = np.array(buffer.ravel()[: 100 if index in damaged else None])
                layout = (encoding,) if kind == COMPRESSED else (*image.shape[:2], encoding, 0, buffer.shape[1])
                message = store.serialize_cdr(new[kind](header, *layout, data), kind)
                writer.write(connection, EPOCH_NS + 10**9 + index * RECORDED_STEP_NS, message)
    return path
