import numpy as np
import pytest
import zmq

from analyticsd.frames import Encoded
from analyticsd.sinks.libzmq import send


@pytest.mark.timeout(120, method="thread")
def test_an_error_is_raised_and_not_retried():
    with zmq.Context.instance().socket(zmq.SUB) as cannot_send, pytest.raises(zmq.ZMQError):
        send(
            np.array([cannot_send.underlying], np.uintp),
            Encoded(np.zeros(2, np.uint8), np.array([1, 2])),
        )
