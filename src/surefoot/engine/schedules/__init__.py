"""Starting runs on a timetable."""
