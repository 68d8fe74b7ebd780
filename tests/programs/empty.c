/* Only the start-up code of the C library. */
int main(void)
{
    return 0;
}
