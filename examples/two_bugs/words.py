def reverse_string(text):
    return text


def is_palindrome(text):
    return text == reverse_string(text)
