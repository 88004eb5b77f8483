"""The files that hold serialised messages: MCAP, sqlite3 and ROS 1.

rosbags decodes the messages, but its readers refuse a whole file for one foreign channel or
unknown definition, and neither it nor the `mcap` library reads the chunk that a power loss cut.
"""
