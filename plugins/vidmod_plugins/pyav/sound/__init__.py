"""Reading sound: from packets to blocks of all channels, to mixes of one channel, to windows."""
