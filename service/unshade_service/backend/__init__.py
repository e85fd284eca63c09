"""What the API and the workers share: settings, job records, the queue and the file store."""
