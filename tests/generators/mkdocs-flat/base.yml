use_directory_urls: false
