"""What starts runs and sends alerts unattended: schedules and sensors."""
