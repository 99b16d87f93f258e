from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from vidmod_plugins.kit.caching import cached


def test_two_objects_compute_at_once_and_each_only_once():
    meeting = Barrier(2, timeout=10)

    class Video:
        @cached
        def arrival(self):
            return meeting.wait()

    videos = [Video(), Video()]
    with ThreadPoolExecutor(2) as pool:
        arrivals = list(pool.map(lambda video: video.arrival, videos))
    assert sorted(arrivals) == [0, 1]
    assert [video.arrival for video in videos] == arrivals
